//! Parsers for FFmpeg's syntax of booleans, durations, sizes, ratios and colours.

use super::names::{COLOURS, RATES, SIZES};
use crate::Rational;
use crate::expr::Formula;
use crate::text::Snippet;

/// Red, green, blue and alpha.
pub(crate) type Rgba = [u8; 4];

pub(super) fn parse_boolean(text: &str) -> Option<bool> {
    let is_any = |words: [&str; 7]| words.iter().any(|word| word.eq_ignore_ascii_case(text));
    let is_true = is_any(["1", "true", "y", "yes", "enable", "enabled", "on"]);
    (is_true || is_any(["0", "false", "n", "no", "disable", "disabled", "off"])).then_some(is_true)
}

/// `[-][[HH:]MM:]SS[.m…][s|ms|us]`, in microseconds.
pub(super) fn parse_duration(text: &str) -> Option<i64> {
    let (sign, text) = text.strip_prefix('-').map_or((1, text), |text| (-1, text));
    let units = [("ms", 1_000), ("us", 1_000_000), ("s", 1), ("", 1)];
    let (text, divisor) = units.iter().find_map(|&(unit, divisor)| Some((text.strip_suffix(unit)?, divisor)))?;
    let (clock, fraction) = text.split_once('.').unwrap_or((text, ""));
    let is_digits = |text: &str| text.bytes().all(|byte| byte.is_ascii_digit());
    if !is_digits(fraction) || clock.split(':').count() > 3 || clock.is_empty() && fraction.is_empty() {
        return None;
    }
    let seconds = clock.split_terminator(':').enumerate().try_fold(0i64, |sum, (index, part)| {
        let value = part.parse::<i64>().ok().filter(|&value| is_digits(part) && (index == 0 || value < 60))?;
        sum.checked_mul(60)?.checked_add(value)
    })?;
    let micros: i64 = format!("{fraction:0<6.6}").parse().ok()?;
    Some(sign * seconds.checked_mul(1_000_000)?.checked_add(micros)? / divisor)
}

pub(super) fn parse_size(text: &str) -> Option<(u32, u32)> {
    let (width, height) = SIZES.expand(text).split_once(|c: char| !c.is_ascii_digit())?;
    Some((width.parse().ok()?, height.parse().ok()?))
}

/// `a:b`, or a constant formula.
pub(super) fn parse_ratio(text: &str) -> Option<Rational> {
    let evaluate = || Formula::parse(&Snippet::from_text(&text.replacen(':', "/", 1)))?.evaluate(&[]);
    let value: f64 = text.parse().or_else(|_| evaluate()).ok()?;
    (0.0..=f64::from(i32::MAX)).contains(&value).then(|| approximate_ratio(value, 1_001_000.max(value.ceil() as u32)))
}

/// A positive ratio, or a name such as `ntsc`.
pub(super) fn parse_rate(text: &str) -> Option<Rational> {
    parse_ratio(RATES.expand(text)).filter(|rate| rate.num > 0)
}

/// Returns the ratio nearest to `value` whose numerator and denominator are at most `max_term`.
pub(crate) fn approximate_ratio(value: f64, max_term: u32) -> Rational {
    let max_term = f64::from(max_term);
    // The last two convergents of the continued fraction, as numerator and denominator.
    let mut previous = [0.0, 1.0];
    let mut current = [1.0, 0.0];
    let mut remainder = value.clamp(0.0, max_term);
    let error = |[num, den]: [f64; 2]| (num / den - value).abs();
    while current[1] == 0.0 || error(current) > value * 1e-14 {
        let max_coefficient = |term: usize| ((max_term - previous[term]) / current[term]).floor();
        let coefficient = remainder.floor().min(max_coefficient(0)).min(max_coefficient(1));
        let next = [coefficient * current[0] + previous[0], coefficient * current[1] + previous[1]];
        if coefficient < remainder.floor() {
            current = if error(next) < error(current) { next } else { current };
            break;
        }
        (previous, current) = (current, next);
        remainder = 1.0 / (remainder - coefficient);
    }
    Rational::new(current[0] as u32, current[1] as u32)
}

/// A name or `[0x|#]RRGGBB[AA]`, optionally followed by `@` and an opacity from 0 to 1 or `0xAA`.
pub(super) fn parse_colour(text: &str) -> Option<Rgba> {
    let (name, opacity) = text.split_once('@').map_or((text, None), |(name, opacity)| (name, Some(opacity)));
    let hex =
        ["#", "0x", "0X"].iter().find_map(|prefix| name.strip_prefix(prefix)).unwrap_or_else(|| COLOURS.expand(name));
    let value = u32::from_str_radix(hex, 16).ok()?;
    let mut colour = match hex.len() {
        6 => (value << 8 | 0xff).to_be_bytes(),
        8 => value.to_be_bytes(),
        _ => return None,
    };
    if let Some(opacity) = opacity {
        colour[3] = match opacity.strip_prefix("0x") {
            Some(hex) => u8::from_str_radix(hex, 16).ok()?,
            None => (opacity.parse::<f64>().ok().filter(|value| (0.0..=1.0).contains(value))? * 255.0) as u8,
        };
    }
    Some(colour)
}
