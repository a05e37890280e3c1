//! What a graph's options say about colour and pixel formats. These override the defaults for files.

use pixjit::{PixelFormat, Script};

pub struct GraphSettings {
    /// Whether the graph replaces an input's primaries or transfer tag, without converting.
    pub overrides_colour_space: bool,
    /// The same for the matrix.
    pub overrides_matrix: bool,
    pub converts_primaries: bool,
    pub converts_transfer: bool,
    pub converts_matrix: bool,
    /// The pixel formats that `format` filters list.
    pub formats: Vec<PixelFormat>,
}

impl GraphSettings {
    pub fn new(script: &Script) -> Self {
        let is_set = |filter, option| {
            script.option_values(filter, option).any(|value| !["auto", "unknown", "unspecified", "-1"].contains(&value))
        };
        let is_scaler_option_set = |option| is_set("scale", option) || is_set("tonemap", option);
        // For `setparams`, `unknown` clears a tag.
        let is_retagged =
            |option| script.option_values("setparams", option).any(|value| !["auto", "-1"].contains(&value));
        let format_names = script.option_values("format", "pix_fmts").flat_map(|names| names.split('|'));
        Self {
            overrides_colour_space: ["in_primaries", "in_transfer"].into_iter().any(is_scaler_option_set)
                || ["color_primaries", "color_trc"].into_iter().any(is_retagged),
            overrides_matrix: is_scaler_option_set("in_color_matrix") || is_retagged("colorspace"),
            converts_primaries: is_scaler_option_set("out_primaries") || script.has_filter("tonemap"),
            converts_transfer: is_scaler_option_set("out_transfer") || script.has_filter("tonemap"),
            converts_matrix: is_scaler_option_set("out_color_matrix") || is_set("format", "color_spaces"),
            formats: format_names.filter_map(|name| name.trim().parse().ok()).collect(),
        }
    }

    /// Whether the graph chooses the matrix of its outputs.
    pub fn sets_matrix(&self) -> bool {
        self.overrides_matrix || self.converts_matrix
    }
}
