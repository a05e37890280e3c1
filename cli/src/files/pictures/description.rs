//! A picture file's colour space, and its translation to and from colour tags and ICC profiles.

use moxcms::{
    Chromaticity, CicpColorPrimaries, CicpProfile, ColorDateTime, ColorPrimaries, ColorProfile, DataColorSpace,
    LocalizableString, MatrixCoefficients, ProfileText, ToneReprCurve, TransferCharacteristics, XyY,
};
use pixjit::{Colour, Primaries, Transfer};
use png::{ScaledFloat, SourceChromaticities, SrgbRenderingIntent};

use super::Result;
use crate::files::SourceInfo;

/// The code point of a tag that is unspecified.
const UNSPECIFIED: u8 = 2;
/// The gAMA value with which FFmpeg marks BT.709 video.
const FFMPEG_BT709_GAMMA: f32 = 1.0 / 1.961;

/// Code points of ITU-T H.273.
#[derive(Clone, Copy, PartialEq)]
pub struct CodePoints {
    pub primaries: u8,
    pub transfer: u8,
}

/// What a file says about its colour space, in descending order of precedence. An empty description means sRGB.
#[derive(Clone, Default, PartialEq)]
pub struct ColourDescription {
    pub(super) code_points: Option<CodePoints>,
    pub(super) icc_profile: Option<Vec<u8>>,
    pub(super) srgb_intent: Option<SrgbRenderingIntent>,
    pub(super) gamma: Option<ScaledFloat>,
    pub(super) chromaticities: Option<SourceChromaticities>,
}

impl CodePoints {
    fn from_tags(colour: Colour) -> Self {
        Self {
            primaries: colour.primaries.map_or(UNSPECIFIED, |tag| tag as u8),
            transfer: colour.transfer.map_or(UNSPECIFIED, |tag| tag as u8),
        }
    }

    fn to_tags(self) -> Colour {
        Colour {
            primaries: Primaries::from_code(self.primaries.into()),
            transfer: Transfer::from_code(self.transfer.into()),
            ..Colour::default()
        }
    }

    /// A profile that contains the code points. Its colorants or curves are sRGB's where a code point defines none.
    fn to_profile(self) -> ColorProfile {
        let cicp = CicpProfile {
            color_primaries: self.primaries.try_into().unwrap_or(CicpColorPrimaries::Unspecified),
            transfer_characteristics: self.transfer.try_into().unwrap_or(TransferCharacteristics::Unspecified),
            matrix_coefficients: MatrixCoefficients::Identity,
            full_range: true,
        };
        let mut profile = ColorProfile::new_srgb();
        let transfer_characteristics = TransferCharacteristics::Srgb;
        profile.update_rgb_colorimetry_from_cicp(CicpProfile { transfer_characteristics, ..cicp });
        let power_curve = self.to_tags().transfer.and_then(get_exponent).map(create_power_curve);
        if let Some(curve) = power_curve.or(cicp.transfer_characteristics.try_into().ok()) {
            set_curve(&mut profile, curve);
        }
        profile.cicp = Some(cicp);
        profile
    }
}

impl ColourDescription {
    /// Keeps a grey or RGB profile, and reads the code points that it may contain.
    pub(super) fn from_icc(bytes: Option<&[u8]>) -> Self {
        let bytes = bytes.filter(|bytes| has_colour_space(bytes, true) || has_colour_space(bytes, false));
        let cicp = bytes.and_then(|bytes| ColorProfile::new_from_slice(bytes).ok()?.cicp);
        let code_points = cicp.map(|cicp| CodePoints {
            primaries: cicp.color_primaries as u8,
            transfer: cicp.transfer_characteristics as u8,
        });
        Self { code_points, icc_profile: bytes.map(Vec::from), ..Self::default() }
    }

    /// The description of an output with the tags `colour`: that of `input`, unless the graph has changed them.
    pub(super) fn for_output(colour: Colour, input: Option<&SourceInfo>) -> Self {
        let code_points = CodePoints::from_tags(colour);
        if let Some(input) = input
            && CodePoints::from_tags(input.stream.picture.colour) == code_points
            && let Some(description) = &input.colour_description
            && *description != Self::default()
        {
            return description.clone();
        }
        const BT709: u8 = Primaries::Bt709 as u8;
        const SRGB: u8 = Transfer::Srgb as u8;
        match (code_points.primaries, code_points.transfer) {
            (UNSPECIFIED, UNSPECIFIED | SRGB) => Self::default(),
            (BT709, SRGB) => Self { srgb_intent: Some(SrgbRenderingIntent::Perceptual), ..Self::default() },
            (primaries, transfer) => {
                // The gamma and the profile are for viewers that ignore cICP. Neither can describe HDR.
                let exponent = colour.transfer.and_then(get_exponent);
                let is_sdr = exponent.is_some() || transfer == SRGB;
                let needs_profile = is_sdr && ![UNSPECIFIED, BT709].contains(&primaries);
                Self {
                    code_points: Some(code_points),
                    icc_profile: needs_profile.then(|| encode_profile(code_points.to_profile()).ok()).flatten(),
                    gamma: exponent.map(|exponent| ScaledFloat::new(1.0 / exponent)),
                    ..Self::default()
                }
            }
        }
    }

    /// `colour` with this description's primaries and transfer. One that has no tag, or is not stated, is unspecified.
    pub(super) fn apply_tags(&self, colour: Colour) -> Colour {
        let Colour { primaries, transfer, .. } = self.identify();
        let has_primaries = Self { gamma: None, ..self.clone() } != Self::default();
        Colour { primaries: primaries.filter(|_| has_primaries), transfer, ..colour }
    }

    /// Whether colour tags express the whole description.
    pub(super) fn has_tags(&self) -> bool {
        matches!(self.identify(), Colour { primaries: Some(_), transfer: Some(_), .. })
    }

    /// Whether the picture is a frame of video, whose values are never converted implicitly, as no video's are.
    pub(super) fn is_video(&self) -> bool {
        match self.code_points {
            Some(code_points) => code_points.transfer != Transfer::Srgb as u8,
            None => {
                self.icc_profile.is_none()
                    && matches!(self.identify().transfer, Some(Transfer::Bt709 | Transfer::Gamma28))
            }
        }
    }

    /// Whether pixels must be converted to keep their colours under the description `target`.
    pub(super) fn needs_conversion(&self, target: &Self) -> bool {
        let is_equivalent = self == target || self.has_tags() && self.identify() == target.identify();
        !(is_equivalent || self.is_video() || target.is_video())
    }

    /// The primaries and transfer, where they match a tag.
    fn identify(&self) -> Colour {
        if let Some(code_points) = self.code_points {
            return code_points.to_tags();
        }
        let profile = self.to_profile();
        let primaries = Primaries::NAMES.iter().map(|&(_, tag)| tag).find(|&tag| {
            let expected = CodePoints { primaries: tag as u8, transfer: UNSPECIFIED }.to_profile().colorant_matrix();
            let actual = profile.colorant_matrix();
            actual.v.as_flattened().iter().zip(expected.v.as_flattened()).all(|(a, b)| (a - b).abs() < 0.002)
        });
        let transfers = [Transfer::Srgb, Transfer::Gamma22, Transfer::Bt709, Transfer::Gamma28, Transfer::Linear];
        let transfer = transfers.into_iter().find(|&tag| {
            let expected = CodePoints { primaries: UNSPECIFIED, transfer: tag as u8 }.to_profile().red_trc;
            [&profile.red_trc, &profile.green_trc, &profile.blue_trc]
                .into_iter()
                .all(|actual| is_same_curve(actual.as_ref(), expected.as_ref()).unwrap_or(false))
        });
        Colour { primaries, transfer, ..Colour::default() }
    }

    /// The description as an RGB profile. A damaged ICC profile is ignored, as in viewers.
    pub(super) fn to_profile(&self) -> ColorProfile {
        if let Some(code_points) = self.code_points {
            return code_points.to_profile();
        }
        let mut profile = ColorProfile::new_srgb();
        if let Some(embedded) = self.icc_profile.as_ref().and_then(|bytes| ColorProfile::new_from_slice(bytes).ok()) {
            match embedded.gray_trc.clone().filter(|_| embedded.color_space == DataColorSpace::Gray) {
                Some(curve) => set_curve(&mut profile, curve),
                None => return embedded,
            }
        } else if self.srgb_intent.is_none() {
            if let Some(SourceChromaticities { white, red, green, blue }) = self.chromaticities {
                let convert =
                    |(x, y): (ScaledFloat, ScaledFloat)| Chromaticity { x: x.into_value(), y: y.into_value() };
                let white = XyY { x: white.0.into_value().into(), y: white.1.into_value().into(), yb: 1.0 };
                let primaries = ColorPrimaries { red: convert(red), green: convert(green), blue: convert(blue) };
                profile.update_rgb_colorimetry(white, primaries);
            }
            let is_near = |gamma: f32, expected: f32| (gamma - expected).abs() < 0.001;
            match self.gamma.map(ScaledFloat::into_value) {
                // PNG specifies 1/2.2 as the stand-in for the sRGB curve.
                Some(gamma) if gamma == 0.0 || is_near(gamma, 1.0 / 2.2) => (),
                Some(gamma) if is_near(gamma, FFMPEG_BT709_GAMMA) => set_curve(&mut profile, create_power_curve(2.4)),
                Some(gamma) => set_curve(&mut profile, create_power_curve(1.0 / gamma)),
                None => (),
            }
        }
        profile
    }

    /// The ICC profile for a grey or colour picture: the original if it fits, and none for plain sRGB.
    pub(super) fn to_icc(&self, is_grey: bool) -> Result<Option<Vec<u8>>> {
        if let Some(bytes) = self.icc_profile.as_ref().filter(|bytes| has_colour_space(bytes, is_grey)) {
            return Ok(Some(bytes.clone()));
        }
        let tags = self.identify();
        if tags.transfer == Some(Transfer::Srgb) && (is_grey || tags.primaries == Some(Primaries::Bt709)) {
            return Ok(None);
        }
        let profile = self.to_profile();
        if is_grey {
            let mut grey_profile = ColorProfile::new_gray_with_gamma(1.0);
            grey_profile.gray_trc = profile.green_trc;
            return grey_profile.gray_trc.is_some().then(|| encode_profile(grey_profile)).transpose();
        }
        encode_profile(profile).map(Some)
    }
}

/// Whether the header of an ICC profile says that it is for grey, or for RGB.
fn has_colour_space(profile: &[u8], is_grey: bool) -> bool {
    profile.get(16..20) == Some(if is_grey { b"GRAY" } else { b"RGB " })
}

fn encode_profile(mut profile: ColorProfile) -> Result<Vec<u8>> {
    let name = LocalizableString::new("en".into(), "US".into(), "pixjit".into());
    profile.description = Some(ProfileText::Localizable(vec![name]));
    // The default is the current time, which would make each run's output differ.
    profile.creation_date_time =
        ColorDateTime { year: 2000, month: 1, day_of_the_month: 1, hours: 0, minutes: 0, seconds: 0 };
    Ok(profile.encode()?)
}

/// The exponent of a transfer that filters treat as a power law. That of SDR video is BT.1886's.
fn get_exponent(transfer: Transfer) -> Option<f32> {
    match transfer {
        Transfer::Linear => Some(1.0),
        Transfer::Gamma22 => Some(2.2),
        Transfer::Bt709 | Transfer::Smpte170m | Transfer::Smpte240m | Transfer::Bt2020Ten | Transfer::Bt2020Twelve => {
            Some(2.4)
        }
        Transfer::Gamma28 => Some(2.8),
        _ => None,
    }
}

fn create_power_curve(exponent: f32) -> ToneReprCurve {
    ToneReprCurve::Parametric(vec![exponent])
}

fn set_curve(profile: &mut ColorProfile, curve: ToneReprCurve) {
    profile.red_trc = Some(curve.clone());
    profile.green_trc = Some(curve.clone());
    profile.blue_trc = Some(curve);
    profile.cicp = None;
}

/// Returns `None` if a curve is missing or invalid.
fn is_same_curve(a: Option<&ToneReprCurve>, b: Option<&ToneReprCurve>) -> Option<bool> {
    let a = a?.make_linear_evaluator().ok()?;
    let b = b?.make_linear_evaluator().ok()?;
    Some(
        (0..=32u8)
            .map(|step| f32::from(step) / 32.0)
            .all(|x| (a.evaluate_value(x) - b.evaluate_value(x)).abs() < 0.001),
    )
}
