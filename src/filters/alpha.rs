//! `alphamerge` and `alphaextract`: convert between an alpha component and a grey picture.

use crate::Colour;
use crate::filters::prelude::*;

filters! {
    /// Replaces the alpha of the first input with the second input, converted to grey.
    ALPHAMERGE("alphamerge", timeline) = |sync: FrameSync| Ok(Filter {
        input_count: 2,
        formats: Formats {
            first: FormatSet::matching(|format| format.has_alpha() && format.depth() == 8),
            others: Some(FormatSet::of(&[PixelFormat::Gray])),
            output: None,
        },
        float_formats: Some(Formats {
            first: FormatSet::of(&[PixelFormat::Gbrapf32]),
            others: Some(FormatSet::of(&[PixelFormat::Grayf32])),
            output: None,
        }),
        sync_mode: SyncMode::Sync { rules: sync.to_rules(), uses_first_time_base: true },
        ..Filter::new(merge_alpha)
    });
    /// Outputs the alpha component as a grey picture.
    ALPHAEXTRACT("alphaextract") = |_: ()| Ok(Filter {
        formats: Formats {
            first: FormatSet::ALL.filter(|format| format.has_alpha() && !format.is_binary16()),
            others: None,
            output: Some(FormatSet::ALL.filter(|format| format.family() == Family::Gray && !format.has_alpha())),
        },
        ..Filter::new(extract_alpha)
    });
}

fn merge_alpha<'d>(_: &FilterContext<'_, 'd>, inputs: &[Image<'d>]) -> Result<Image<'d>> {
    Ok(Image::new(require_same_size(inputs)?, |component| {
        if component == 3 { inputs[1].components[0] } else { inputs[0].components[component] }
    }))
}

fn extract_alpha<'d>(_: &FilterContext<'_, 'd>, inputs: &[Image<'d>]) -> Result<Image<'d>> {
    let input = inputs[0].picture;
    let sample_type = |format: PixelFormat| (format.depth(), format.is_big_endian());
    let is_match =
        |format: &&PixelFormat| format.family() == Family::Gray && sample_type(**format) == sample_type(input.format);
    let Some(&format) = PixelFormat::ALL.iter().find(is_match) else {
        return Err(mismatch_error(format!("no grey format has the bit depth of {input}")));
    };
    let alpha = inputs[0].components[input.format.alpha_index().expect("the negotiated format has alpha")];
    Ok(Image::new(Picture { format, colour: Colour::default(), ..input }, |_| alpha))
}
