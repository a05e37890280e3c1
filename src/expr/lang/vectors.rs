//! Vectors, which exist only while a formula is built: the DAG holds their components.

use smallvec::SmallVec;

use super::Term;
use crate::error::Span;
use crate::expr::Value;
use crate::{Error, ErrorKind, Result};

pub(super) fn type_name(term: &[Value]) -> String {
    if term.len() == 1 { "a number".into() } else { format!("a vec{}", term.len()) }
}

fn type_error(message: String) -> Error {
    Error::new(ErrorKind::Text, message)
}

pub(super) fn expected_number_error(vector: &[Value], span: Span) -> Error {
    type_error(format!("expected a number, got {}", type_name(vector)))
        .or_span(span)
        .with_help("select a component, as in `v.x`, or use `dot` or `length`")
}

/// Applies `function` to each component. A number is broadcast to every component of a vector.
pub(super) fn map_components<'d>(
    arguments: &[Term<'d>],
    function: impl Fn(&[Value<'d>]) -> Value<'d>,
) -> Result<Term<'d>> {
    let widest = arguments.iter().max_by_key(|term| term.len()).expect("an argument");
    if let Some(other) = arguments.iter().find(|term| term.len() != 1 && term.len() != widest.len()) {
        let help = format!(
            "convert one of them with a swizzle such as `.{}` or with `vec{}(...)`",
            &"xyz"[..other.len()],
            widest.len()
        );
        return Err(
            type_error(format!("cannot combine {} with {}", type_name(other), type_name(widest))).with_help(help)
        );
    }
    let component = |index: usize| arguments.iter().map(|term| term[index % term.len()]).collect::<SmallVec<_, 3>>();
    Ok((0..widest.len()).map(|index| function(&component(index))).collect())
}

/// Selects components by letters such as `.xy` or `.bgr`.
pub(super) fn swizzle<'d>(vector: &Term<'d>, swizzle: &str) -> Result<Term<'d>> {
    let letters = &swizzle[1..];
    let Some(names) = ["xyzw", "rgba"].into_iter().find(|names| letters.chars().all(|letter| names.contains(letter)))
    else {
        return Err(
            type_error(format!("`{swizzle}` is not a swizzle")).with_help("use letters from `xyzw` or from `rgba`")
        );
    };
    if letters.len() > 4 {
        return Err(type_error(format!("`{swizzle}` selects more than 4 components")));
    }
    let select_component = |letter| {
        let component = names.find(letter).and_then(|index| vector.get(index)).filter(|_| vector.len() > 1);
        component.copied().ok_or_else(|| type_error(format!("{} has no component `{letter}`", type_name(vector))))
    };
    letters.chars().map(select_component).collect()
}

/// A vector of `N` components, from one number or from arguments that have `N` components in total.
pub(super) fn construct<'d, const N: usize>(parts: &[Term<'d>]) -> Result<Term<'d>> {
    let components: Term = parts.iter().flatten().copied().collect();
    match components.len() {
        1 => Ok(Term::from([components[0]; N])),
        count if count == N => Ok(components),
        count => Err(type_error(format!("`vec{N}` expects {N} components, got {count}"))),
    }
}

pub(super) fn dot<'d>(vectors: &[Term<'d>]) -> Result<Term<'d>> {
    Ok(map_components(vectors, |pair| pair[0] * pair[1])?
        .into_iter()
        .reduce(|sum, product| sum + product)
        .into_iter()
        .collect())
}

pub(super) fn length<'d>(vector: &[Term<'d>]) -> Result<Term<'d>> {
    Ok(Term::from([dot(&[vector[0].clone(), vector[0].clone()])?[0].sqrt()]))
}

pub(super) fn distance<'d>(points: &[Term<'d>]) -> Result<Term<'d>> {
    length(&[map_components(points, |pair| pair[0] - pair[1])?])
}

pub(super) fn normalize<'d>(vector: &[Term<'d>]) -> Result<Term<'d>> {
    map_components(&[vector[0].clone(), length(vector)?], |pair| pair[0] / pair[1])
}

pub(super) fn cross<'d>(vectors: &[Term<'d>]) -> Result<Term<'d>> {
    let [a, b] = [&vectors[0], &vectors[1]];
    match [a, b].into_iter().find(|vector| vector.len() != 3) {
        Some(other) => Err(type_error(format!("`cross` expects two vec3, got {}", type_name(other)))),
        None => Ok([(1, 2), (2, 0), (0, 1)].into_iter().map(|(i, j)| a[i] * b[j] - a[j] * b[i]).collect()),
    }
}
