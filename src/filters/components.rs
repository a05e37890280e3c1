//! Sets of components, selected by letter as in `components=y+a`.

use crate::filters::prelude::*;

const NAMES: &[(&str, u32)] = &[("y", 1), ("u", 2), ("v", 4), ("a", ALPHA), ("r", 16), ("g", 32), ("b", 64)];
const ALPHA: u32 = 8;
/// Every component except alpha. It is valid for any format.
const COLOURS: u32 = 0x77;

/// A bit mask of [`NAMES`].
#[derive(Clone, Copy)]
pub(super) struct Components(u32);

impl Components {
    pub fn option_type() -> impl OptionType<Value = Self> {
        types::flags(NAMES, COLOURS).and_then(|mask, _| Ok(Self(mask)))
    }

    /// Applies `function` to the selected components, and also to alpha if `default_alpha` is set and the selection
    /// is the default one. Selecting a component that the image lacks is an error.
    pub fn map<'d>(
        self,
        image: &Image<'d>,
        default_alpha: bool,
        function: impl Fn(Value<'d>, PixelFormat) -> Value<'d>,
    ) -> Result<Image<'d>> {
        let format = image.picture.format;
        let first_bit = if format.family() == Family::Rgb { 16 } else { 1 };
        let bit = |component: usize| if component == 3 { ALPHA } else { first_bit << component };
        let missing = self.0 & !(0..format.components().len()).map(bit).sum::<u32>();
        if let Some((name, _)) = NAMES.iter().find(|(_, bit)| self.0 != COLOURS && missing & bit != 0) {
            return Err(mismatch_error(format!("{format} has no component `{name}`")));
        }
        let selected = if self.0 == COLOURS && default_alpha { COLOURS | ALPHA } else { self.0 };
        Ok(Image::new(image.picture, |component| {
            let sample = image.components[component];
            if selected & bit(component) == 0 { sample } else { function(sample, format) }
        }))
    }
}
