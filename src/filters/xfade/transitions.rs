//! The named transitions.

use std::f64::consts::PI;

use crate::expr::{Precision, Scope, Type, Value};
use crate::planner::{Image, PlaneSampler, is_non_finite};
use crate::{Family, PixelFormat};

/// Each transition's name and binary32 formula, in the order of FFmpeg's numbers. The formulas can use the symbols of a
/// custom formula, those of [`PRELUDE`] and those that [`extend_scope`] adds.
pub(super) const TRANSITIONS: &[(&str, &str)] = &[
    ("fade", "over(A, B, P)"),
    ("wipeleft", "if(X>trunc(W*P), B, A)"),
    ("wiperight", "if(X>trunc(W*(1-P)), A, B)"),
    ("wipeup", "if(Y>trunc(H*P), B, A)"),
    ("wipedown", "if(Y>trunc(H*(1-P)), A, B)"),
    ("slideleft", "let x=X-trunc(P*W); if(x>=0, b(x, Y), a(x+W, Y))"),
    ("slideright", "let x=X+trunc(P*W); if(x<W, b(x, Y), a(x-W, Y))"),
    ("slideup", "let y=Y-trunc(P*H); if(y>=0, b(X, y), a(X, y+H))"),
    ("slidedown", "let y=Y+trunc(P*H); if(y<H, b(X, y), a(X, y-H))"),
    ("circlecrop", "if(pow(2*abs(P-0.5), 3)*hypot(CX, CY)<hypot(X-CX, Y-CY), BLACK, if(P<0.5, B, A))"),
    ("rectcrop", "let z=abs(P-0.5); if(abs(X-CX)<trunc(z*W) && abs(Y-CY)<trunc(z*H), if(P<0.5, B, A), BLACK)"),
    (
        "distance",
        "let d(k, a, b)=if(k<PLANES, (a/M-b/M)^2);
         let sum=d(0, a0(X, Y), b0(X, Y))+d(1, a1(X, Y), b1(X, Y))+d(2, a2(X, Y), b2(X, Y))+d(3, a3(X, Y), b3(X, Y));
         over(if(sqrt(sum)<=P, A, B), B, P)",
    ),
    ("fadeblack", "through(BLACK, BLACK)"),
    ("fadewhite", "through(WHITE, WHITE)"),
    ("radial", "soft(rotate(atan2(X-CX, Y-CY), P-0.5))"),
    ("smoothleft", "soft(1+div(X, W)-P*2)"),
    ("smoothright", "soft(1+div(W-1-X, W)-P*2)"),
    ("smoothup", "soft(1+div(Y, H)-P*2)"),
    ("smoothdown", "soft(1+div(H-1-Y, H)-P*2)"),
    ("circleopen", "over(A, B, smoothstep(0, 1, hypot(X-CX, Y-CY)/hypot(CX, CY)+(P-0.5)*3))"),
    ("circleclose", "soft(hypot(X-CX, Y-CY)/hypot(CX, CY)+(1-P-0.5)*3)"),
    ("vertopen", "soft(2-abs(div(X-W/2, W/2))-P*2)"),
    ("vertclose", "soft(1+abs(div(X-W/2, W/2))-P*2)"),
    ("horzopen", "soft(2-abs(div(Y-H/2, H/2))-P*2)"),
    ("horzclose", "soft(1+abs(div(Y-H/2, H/2))-P*2)"),
    ("dissolve", "if(noise(X, Y)*2+P*2-1.5>=0.5, A, B)"),
    (
        "pixelize",
        "let size=2*(ceil(min(P, 1-P)*50)/50)*min(W, H)/20;
         let snap(v)=if(size>0, (floor(div(v, size))+0.5)*size, v);
         over(a(snap(X), snap(Y)), b(snap(X), snap(Y)), P)",
    ),
    ("diagtl", "soft(1+div(X, W)*Y/H-P*2)"),
    ("diagtr", "soft(1+div(W-1-X, W)*Y/H-P*2)"),
    ("diagbl", "soft(1+div(X, W)*(H-1-Y)/H-P*2)"),
    ("diagbr", "soft(1+div(W-1-X, W)*(H-1-Y)/H-P*2)"),
    ("hlslice", "if(smoothstep(-0.5, 0, div(X, W)-P*1.5)<=fract(div(10*X, W)), A, B)"),
    ("hrslice", "let u=div(W-1-X, W); if(smoothstep(-0.5, 0, u-P*1.5)<=fract(10*u), A, B)"),
    ("vuslice", "if(smoothstep(-0.5, 0, div(Y, H)-P*1.5)<=fract(div(10*Y, H)), A, B)"),
    ("vdslice", "let v=div(H-1-Y, H); if(smoothstep(-0.5, 0, v-P*1.5)<=fract(10*v), A, B)"),
    ("hblur", "let n=min(W-X, trunc(1+CX*(min(P, 1-P)*2))); over(div(asum(n), n), div(bsum(n), n), P)"),
    (
        "fadegrays",
        "let gray(sample, p0, p1, p2)=
             if(RGB && PLANE<3, if(FLOAT, (p0+p1+p2)/3, trunc((p0+p1+p2+0.5)/3)), if(PLANE==1 || PLANE==2, (M+1)/2, sample));
         through(gray(A, a0(X, Y), a1(X, Y), a2(X, Y)), gray(B, b0(X, Y), b1(X, Y), b2(X, Y)))",
    ),
    ("wipetl", "if(Y<=trunc(H*P) && X<=trunc(W*P), A, B)"),
    ("wipetr", "if(Y<=trunc(H*P) && X>trunc(W*(1-P)), A, B)"),
    ("wipebl", "if(Y>trunc(H*(1-P)) && X<=trunc(W*P), A, B)"),
    ("wipebr", "if(Y>trunc(H*(1-P)) && X>trunc(W*(1-P)), A, B)"),
    ("squeezeh", "let z=0.5+div(div(Y, H)-0.5, P); if(between(z, 0, 1), a(X, rint(z*(H-1))), B)"),
    ("squeezev", "let z=0.5+div(div(X, W)-0.5, P); if(between(z, 0, 1), a(rint(z*(W-1)), Y), B)"),
    (
        "zoomin",
        "let zoom(v, size)=ceil((0.5+(div(v, size)-0.5)*smoothstep(0.5, 1, P))*(size-1));
         over(a(zoom(X, W), zoom(Y, H)), B, smoothstep(0, 0.5, P))",
    ),
    ("fadefast", "over(A, B, pow(P, 1+log(1+change(A, B))))"),
    ("fadeslow", "over(A, B, pow(P, 1+log(2-change(A, B))))"),
    ("hlwind", "wind(1-div(X, W), noise(0, Y))"),
    ("hrwind", "wind(div(X, W), noise(0, Y))"),
    ("vuwind", "wind(1-div(Y, H), noise(X, 0))"),
    ("vdwind", "wind(div(Y, H), noise(X, 0))"),
    ("coverleft", "let x=X-trunc(P*W); if(x>=0, b(x, Y), A)"),
    ("coverright", "let x=X+trunc(P*W); if(x<W, b(x, Y), A)"),
    ("coverup", "let y=Y-trunc(P*H); if(y>=0, b(X, y), A)"),
    ("coverdown", "let y=Y+trunc(P*H); if(y<H, b(X, y), A)"),
    ("revealleft", "let x=X-trunc(P*W); if(x>=0, B, a(x+W, Y))"),
    ("revealright", "let x=X+trunc(P*W); if(x<W, B, a(x-W, Y))"),
    ("revealup", "let y=Y-trunc(P*H); if(y>=0, B, a(X, y+H))"),
    ("revealdown", "let y=Y+trunc(P*H); if(y<H, B, a(X, y-H))"),
];

/// The functions that several transitions share. A float with a weight of zero has no effect, even if it is not finite.
pub(super) const PRELUDE: &str = "
    let over(a, b, weight)=if(FLOAT && weight==1, a, if(FLOAT && weight==0, b, a*weight+b*(1-weight)));
    let change(a, b)=if(FLOAT, min(abs(a-b), 1), abs(a-b)*(1/M));
    let soft(edge)=over(B, A, smoothstep(0, 1, edge));
    let through(p, q)=over(over(A, p, smoothstep(1-0.2, 1, P)), over(q, B, smoothstep(0.2, 1, P)), P);
    let noise(x, y)=fract(sin(x*12.9898+y*78.233)*43758.545);
    let wind(position, jitter)=over(B, A, smoothstep(0, -0.2, position*(1-0.2)+0.2*jitter-(1-P)*(1+0.2)));";

/// Adds the samplers `a` and `b` of the current plane, the sums `asum(n)` and `bsum(n)` of `n` samples from the current
/// one rightward, the centre (`CX`, `CY`), and constants of the format. Unless `precision` is fast, `div` and the other
/// functions are correctly rounded, unlike the device's built-in ones, and `rotate(angle, t)`, which is
/// `angle - t*2.5*PI`, rounds once.
pub(super) fn extend_scope<'s, 'd>(
    scope: Scope<'s, 'd>,
    sampler: PlaneSampler<'s, 'd>,
    inputs: &'s [Image<'d>],
    component: usize,
    precision: Precision,
) -> Scope<'s, 'd> {
    let planner = sampler.planner;
    let format = inputs[0].picture.format;
    let (is_rgb, peak, int) = (format.family() == Family::Rgb, format.peak() as i32, |value| planner.dag.int(value));
    let [black, white] = match component {
        3 => [peak, peak],
        1 | 2 if !is_rgb => [peak / 2, peak / 2],
        _ => [0, peak],
    };
    let load = |input: usize| {
        move |coordinates: &[Value<'d>]| {
            sampler.sample_nearest(&inputs[input], component, coordinates[0], coordinates[1])
        }
    };
    let sum = |input: usize| {
        move |count: &[Value<'d>]| sum_rightward(sampler, &inputs[input], component, count[0].cast(Type::I32))
    };
    let widen = move |value: Value<'d>| value.cast(precision.ty());
    scope
        .with_variable("CX", sampler.width >> 1)
        .with_variable("CY", sampler.height >> 1)
        .with_variable("M", int(peak))
        .with_variable("BLACK", int(black))
        .with_variable("WHITE", int(white))
        .with_variable("FLOAT", int(format.is_float().into()))
        .with_variable("RGB", int(is_rgb.into()))
        .with_variable("PLANES", int(format.planes() as i32))
        .with_function("a", 2, load(0))
        .with_function("b", 2, load(1))
        .with_function("asum", 1, sum(0))
        .with_function("bsum", 1, sum(1))
        .with_function("rint", 1, |v| v[0].rint())
        .with_function("div", 2, move |v| widen(v[0]) / widen(v[1]))
        .with_function("hypot", 2, move |v| widen(v[0]).hypot(widen(v[1])))
        .with_function("atan2", 2, move |v| widen(v[0]).atan2(widen(v[1])))
        .with_function("rotate", 2, move |v| widen(v[0]) - widen(v[1]) * (PI * 2.5))
        .with_function("pow", 2, move |v| widen(v[0]).pow(widen(v[1])))
        .with_function("log", 1, move |v| widen(v[0]).ln())
        .with_function("sin", 1, move |v| widen(v[0]).sin())
}

/// Builds the sum of `count` samples from the current one rightward. It is NaN only if one of those is not finite.
fn sum_rightward<'d>(
    sampler: PlaneSampler<'_, 'd>,
    image: &Image<'d>,
    component: usize,
    count: Value<'d>,
) -> Value<'d> {
    let sum = |image: &Image<'d>, component| {
        let sums = sampler.planner.build_prefix_sums(image, component, false);
        let row = |x: Value<'d>| x.lt(0).select(0, sums.load(sampler.planner, x, sampler.y));
        row(sampler.x + count - 1) - row(sampler.x - 1)
    };
    if !image.picture.format.is_float() {
        return sum(image, component);
    }
    let sum_plane = |format, value| sum(&Image::gray(format, image.picture.component_size(component), value), 0);
    let sample = image.components[component];
    let non_finite_count = sum_plane(PixelFormat::Gray, is_non_finite(sample).cast(Type::I32));
    non_finite_count
        .equals(0)
        .select(sum_plane(PixelFormat::Grayf32, is_non_finite(sample).select(0, sample)), f64::NAN)
}
