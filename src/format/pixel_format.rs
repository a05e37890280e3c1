//! The table of pixel formats. Every load, store and file reader takes its layout from here.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use super::layout::*;
use crate::{Error, ErrorKind};

/// The colour model of a format.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Family {
    /// Y and optionally alpha.
    Gray,
    /// Y, U, V and optionally alpha.
    Yuv,
    /// R, G, B and optionally alpha.
    Rgb,
}

/// The memory layout of one component. Samples are little-endian unless [`PixelFormat::is_big_endian`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Component {
    /// The plane that contains its samples.
    pub plane: usize,
    /// Bytes from one sample to the next.
    pub step: u32,
    /// Bytes before a row's first sample.
    pub offset: u32,
    /// Bits below the value. They are unused, or belong to other components.
    pub shift: u32,
}

macro_rules! formats {
    ($($variant:ident $name:literal $layout:expr;)*) => {
        /// A pixel format, by FFmpeg's name. Parse one from that name, with or without its `le`.
        #[derive(Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
        #[serde(into = "&str", try_from = "String")]
        #[non_exhaustive]
        pub enum PixelFormat {
            $(#[doc = concat!("`", $name, "`")] $variant,)*
        }

        impl PixelFormat {
            /// Every format.
            pub const ALL: &[Self] = &[$(Self::$variant),*];
        }

        static LAYOUTS: &[Layout] = &[$(Layout { name: $name, ..$layout }),*];
    };
}

formats! {
    Gray "gray" gray(8);
    Gray9 "gray9le" gray(9);
    Gray10 "gray10le" gray(10);
    Gray12 "gray12le" gray(12);
    Gray14 "gray14le" gray(14);
    Gray16 "gray16le" gray(16);
    Grayf32 "grayf32le" gray(32);
    Yuv410p "yuv410p" yuv(8, 2, 2);
    Yuv411p "yuv411p" yuv(8, 2, 0);
    Yuv420p "yuv420p" yuv(8, 1, 1);
    Yuv420p9 "yuv420p9le" yuv(9, 1, 1);
    Yuv420p10 "yuv420p10le" yuv(10, 1, 1);
    Yuv420p12 "yuv420p12le" yuv(12, 1, 1);
    Yuv420p14 "yuv420p14le" yuv(14, 1, 1);
    Yuv420p16 "yuv420p16le" yuv(16, 1, 1);
    Yuv422p "yuv422p" yuv(8, 1, 0);
    Yuv422p9 "yuv422p9le" yuv(9, 1, 0);
    Yuv422p10 "yuv422p10le" yuv(10, 1, 0);
    Yuv422p12 "yuv422p12le" yuv(12, 1, 0);
    Yuv422p14 "yuv422p14le" yuv(14, 1, 0);
    Yuv422p16 "yuv422p16le" yuv(16, 1, 0);
    Yuv440p "yuv440p" yuv(8, 0, 1);
    Yuv440p10 "yuv440p10le" yuv(10, 0, 1);
    Yuv440p12 "yuv440p12le" yuv(12, 0, 1);
    Yuv444p "yuv444p" yuv(8, 0, 0);
    Yuv444p9 "yuv444p9le" yuv(9, 0, 0);
    Yuv444p10 "yuv444p10le" yuv(10, 0, 0);
    Yuv444p12 "yuv444p12le" yuv(12, 0, 0);
    Yuv444p14 "yuv444p14le" yuv(14, 0, 0);
    Yuv444p16 "yuv444p16le" yuv(16, 0, 0);
    Yuvj411p "yuvj411p" yuv(8, 2, 0);
    Yuvj420p "yuvj420p" yuv(8, 1, 1);
    Yuvj422p "yuvj422p" yuv(8, 1, 0);
    Yuvj440p "yuvj440p" yuv(8, 0, 1);
    Yuvj444p "yuvj444p" yuv(8, 0, 0);
    Yuva420p "yuva420p" yuva(8, 1, 1);
    Yuva420p9 "yuva420p9le" yuva(9, 1, 1);
    Yuva420p10 "yuva420p10le" yuva(10, 1, 1);
    Yuva420p16 "yuva420p16le" yuva(16, 1, 1);
    Yuva422p "yuva422p" yuva(8, 1, 0);
    Yuva422p9 "yuva422p9le" yuva(9, 1, 0);
    Yuva422p10 "yuva422p10le" yuva(10, 1, 0);
    Yuva422p12 "yuva422p12le" yuva(12, 1, 0);
    Yuva422p16 "yuva422p16le" yuva(16, 1, 0);
    Yuva444p "yuva444p" yuva(8, 0, 0);
    Yuva444p9 "yuva444p9le" yuva(9, 0, 0);
    Yuva444p10 "yuva444p10le" yuva(10, 0, 0);
    Yuva444p12 "yuva444p12le" yuva(12, 0, 0);
    Yuva444p16 "yuva444p16le" yuva(16, 0, 0);
    Gbrp "gbrp" gbr(8);
    Gbrp9 "gbrp9le" gbr(9);
    Gbrp10 "gbrp10le" gbr(10);
    Gbrp12 "gbrp12le" gbr(12);
    Gbrp14 "gbrp14le" gbr(14);
    Gbrp16 "gbrp16le" gbr(16);
    Gbrpf32 "gbrpf32le" gbr(32);
    Gbrap "gbrap" gbra(8);
    Gbrap10 "gbrap10le" gbra(10);
    Gbrap12 "gbrap12le" gbra(12);
    Gbrap14 "gbrap14le" gbra(14);
    Gbrap16 "gbrap16le" gbra(16);
    Gbrapf32 "gbrapf32le" gbra(32);
    Nv12 "nv12" semi_planar(8, (1, 1), [0, 1]);
    Nv21 "nv21" semi_planar(8, (1, 1), [1, 0]);
    P010 "p010le" semi_planar(10, (1, 1), [0, 1]);
    P016 "p016le" semi_planar(16, (1, 1), [0, 1]);
    Rgb24 "rgb24" rgb(8, [0, 1, 2]);
    Bgr24 "bgr24" rgb(8, [2, 1, 0]);
    Rgba "rgba" rgba(8, [0, 1, 2, 3]);
    Bgra "bgra" rgba(8, [2, 1, 0, 3]);
    Argb "argb" rgba(8, [1, 2, 3, 0]);
    Abgr "abgr" rgba(8, [3, 2, 1, 0]);
    Rgb48 "rgb48le" rgb(16, [0, 1, 2]);
    Rgba64 "rgba64le" rgba(16, [0, 1, 2, 3]);
    Yuyv422 "yuyv422" packed_422([0, 1, 3]);
    Uyvy422 "uyvy422" packed_422([1, 0, 2]);
    Rgb0 "rgb0" padded(rgba(8, [0, 1, 2, 3]));
    Bgr0 "bgr0" padded(rgba(8, [2, 1, 0, 3]));
    ZeroRgb "0rgb" padded(rgba(8, [1, 2, 3, 0]));
    ZeroBgr "0bgr" padded(rgba(8, [3, 2, 1, 0]));
    Ya8 "ya8" gray_alpha(8);
    Ya16 "ya16le" gray_alpha(16);
    Rgbf32 "rgbf32le" rgb(32, [0, 1, 2]);
    Rgbaf32 "rgbaf32le" rgba(32, [0, 1, 2, 3]);
    Rgbaf16 "rgbaf16le" float(rgba(16, [0, 1, 2, 3]));
    Nv16 "nv16" semi_planar(8, (1, 0), [0, 1]);
    P210 "p210le" semi_planar(10, (1, 0), [0, 1]);
    P216 "p216le" semi_planar(16, (1, 0), [0, 1]);
    X2rgb10 "x2rgb10le" padded(bit_fields(&[(20, 10), (10, 10), (0, 10), (30, 2)]));
    X2bgr10 "x2bgr10le" padded(bit_fields(&[(0, 10), (10, 10), (20, 10), (30, 2)]));
    Rgb565 "rgb565le" bit_fields(&[(11, 5), (5, 6), (0, 5)]);
    Bgr565 "bgr565le" bit_fields(&[(0, 5), (5, 6), (11, 5)]);
    Gray9Be "gray9be" big_endian(gray(9));
    Gray10Be "gray10be" big_endian(gray(10));
    Gray12Be "gray12be" big_endian(gray(12));
    Gray14Be "gray14be" big_endian(gray(14));
    Gray16Be "gray16be" big_endian(gray(16));
    Yuv420p9Be "yuv420p9be" big_endian(yuv(9, 1, 1));
    Yuv420p10Be "yuv420p10be" big_endian(yuv(10, 1, 1));
    Yuv420p12Be "yuv420p12be" big_endian(yuv(12, 1, 1));
    Yuv420p14Be "yuv420p14be" big_endian(yuv(14, 1, 1));
    Yuv420p16Be "yuv420p16be" big_endian(yuv(16, 1, 1));
    Yuv422p9Be "yuv422p9be" big_endian(yuv(9, 1, 0));
    Yuv422p10Be "yuv422p10be" big_endian(yuv(10, 1, 0));
    Yuv422p12Be "yuv422p12be" big_endian(yuv(12, 1, 0));
    Yuv422p14Be "yuv422p14be" big_endian(yuv(14, 1, 0));
    Yuv422p16Be "yuv422p16be" big_endian(yuv(16, 1, 0));
    Yuv440p10Be "yuv440p10be" big_endian(yuv(10, 0, 1));
    Yuv440p12Be "yuv440p12be" big_endian(yuv(12, 0, 1));
    Yuv444p9Be "yuv444p9be" big_endian(yuv(9, 0, 0));
    Yuv444p10Be "yuv444p10be" big_endian(yuv(10, 0, 0));
    Yuv444p12Be "yuv444p12be" big_endian(yuv(12, 0, 0));
    Yuv444p14Be "yuv444p14be" big_endian(yuv(14, 0, 0));
    Yuv444p16Be "yuv444p16be" big_endian(yuv(16, 0, 0));
    Yuva420p9Be "yuva420p9be" big_endian(yuva(9, 1, 1));
    Yuva420p10Be "yuva420p10be" big_endian(yuva(10, 1, 1));
    Yuva420p16Be "yuva420p16be" big_endian(yuva(16, 1, 1));
    Yuva422p9Be "yuva422p9be" big_endian(yuva(9, 1, 0));
    Yuva422p10Be "yuva422p10be" big_endian(yuva(10, 1, 0));
    Yuva422p12Be "yuva422p12be" big_endian(yuva(12, 1, 0));
    Yuva422p16Be "yuva422p16be" big_endian(yuva(16, 1, 0));
    Yuva444p9Be "yuva444p9be" big_endian(yuva(9, 0, 0));
    Yuva444p10Be "yuva444p10be" big_endian(yuva(10, 0, 0));
    Yuva444p12Be "yuva444p12be" big_endian(yuva(12, 0, 0));
    Yuva444p16Be "yuva444p16be" big_endian(yuva(16, 0, 0));
    Gbrp9Be "gbrp9be" big_endian(gbr(9));
    Gbrp10Be "gbrp10be" big_endian(gbr(10));
    Gbrp12Be "gbrp12be" big_endian(gbr(12));
    Gbrp14Be "gbrp14be" big_endian(gbr(14));
    Gbrp16Be "gbrp16be" big_endian(gbr(16));
    Gbrap10Be "gbrap10be" big_endian(gbra(10));
    Gbrap12Be "gbrap12be" big_endian(gbra(12));
    Gbrap14Be "gbrap14be" big_endian(gbra(14));
    Gbrap16Be "gbrap16be" big_endian(gbra(16));
    P010Be "p010be" big_endian(semi_planar(10, (1, 1), [0, 1]));
    P016Be "p016be" big_endian(semi_planar(16, (1, 1), [0, 1]));
    Rgb48Be "rgb48be" big_endian(rgb(16, [0, 1, 2]));
    Rgba64Be "rgba64be" big_endian(rgba(16, [0, 1, 2, 3]));
    Ya16Be "ya16be" big_endian(gray_alpha(16));
    P210Be "p210be" big_endian(semi_planar(10, (1, 0), [0, 1]));
    P216Be "p216be" big_endian(semi_planar(16, (1, 0), [0, 1]));
    Rgb565Be "rgb565be" big_endian(bit_fields(&[(11, 5), (5, 6), (0, 5)]));
    Bgr565Be "bgr565be" big_endian(bit_fields(&[(0, 5), (5, 6), (11, 5)]));
    Grayf16 "grayf16le" float(gray(16));
    Gbrpf16 "gbrpf16le" float(gbr(16));
    Gbrapf16 "gbrapf16le" float(gbra(16));
}

impl PixelFormat {
    fn layout(self) -> &'static Layout {
        &LAYOUTS[self as usize]
    }

    /// FFmpeg's name for the format.
    pub fn name(self) -> &'static str {
        self.layout().name
    }

    /// Whether the format is grey, YUV or RGB.
    pub fn family(self) -> Family {
        self.layout().family
    }

    /// Bits in a sample's value; 16 or 32 for floats. For `rgb565` it is that of green, the deepest component.
    pub fn depth(self) -> u32 {
        self.layout().depth
    }

    /// Bits in the value of `component`, which is an index into [`Self::components`].
    pub fn component_depth(self, component: usize) -> u32 {
        self.layout().component_depths[component]
    }

    /// Whether samples are floats: binary16 or binary32, according to [`Self::depth`].
    pub fn is_float(self) -> bool {
        self.layout().is_float
    }

    pub(crate) fn is_binary16(self) -> bool {
        self.is_float() && self.depth() == 16
    }

    /// Whether a sample's most significant byte comes first.
    pub fn is_big_endian(self) -> bool {
        self.layout().is_big_endian
    }

    /// Whether a pixel is one integer whose bit fields are the components, as in `rgb565` and `x2rgb10`.
    pub fn has_bit_fields(self) -> bool {
        self.family() == Family::Rgb && self.planes() == 1 && self.components()[0].step == self.sample_bytes()
    }

    /// Bytes that hold one sample. If the format [has bit fields](Self::has_bit_fields), they hold the whole pixel.
    pub fn sample_bytes(self) -> u32 {
        self.layout().sample_bytes
    }

    /// The sample value of full scale: 2^depth - 1, or 1 for floats.
    pub fn peak(self) -> u32 {
        if self.is_float() { 1 } else { (1 << self.depth()) - 1 }
    }

    /// The full scale of `component`. It differs from [`Self::peak`] only in a format with bit fields.
    pub(crate) fn component_peak(self, component: usize) -> u32 {
        if self.is_float() { 1 } else { (1 << self.component_depth(component)) - 1 }
    }

    /// Whether the format's name implies full range, as the `yuvj` ones do.
    pub fn is_jpeg(self) -> bool {
        self.name().starts_with("yuvj")
    }

    /// Log2 of the chroma subsampling, as (x, y).
    pub fn subsampling(self) -> (u32, u32) {
        self.layout().subsampling
    }

    /// The components as Y, U, V, A or R, G, B, A or Y, A, whatever their order in memory.
    pub fn components(self) -> &'static [Component] {
        &self.layout().components[..self.layout().component_count - usize::from(self.has_padding())]
    }

    /// The components, followed by the padding if there is any. Filters that move pixels move their padding too.
    pub(crate) fn stored_components(self) -> &'static [Component] {
        &self.layout().components[..self.layout().component_count]
    }

    /// Whether a pixel has unused bits where another format has alpha, as in `rgb0` and `x2rgb10`.
    pub(crate) fn has_padding(self) -> bool {
        self.layout().has_padding
    }

    /// Whether there is an alpha component, which is the last.
    pub fn has_alpha(self) -> bool {
        matches!(self.components().len(), 2 | 4)
    }

    /// The index of the alpha component.
    pub(crate) fn alpha_index(self) -> Option<usize> {
        self.has_alpha().then(|| self.components().len() - 1)
    }

    /// The number of planes.
    pub fn planes(self) -> usize {
        self.components().iter().map(|component| component.plane + 1).max().unwrap_or(0)
    }

    /// Whether each component has its own plane.
    pub fn is_planar(self) -> bool {
        self.planes() == self.components().len()
    }

    /// Log2 of one component's subsampling, as (x, y).
    pub fn component_subsampling(self, component: usize) -> (u32, u32) {
        if matches!(component, 1 | 2) { self.subsampling() } else { (0, 0) }
    }

    /// The little-endian format with the same samples and one plane per component: `gbrp` for `rgb24`. If there is
    /// none, as for `ya8`, it is the format itself.
    pub fn planar(self) -> Self {
        let properties = |format: Self| {
            let sample_type = (format.depth(), format.is_float());
            (format.family(), sample_type, format.subsampling(), format.has_alpha(), format.is_jpeg())
        };
        Self::ALL
            .iter()
            .copied()
            .find(|&format| format.is_planar() && properties(format) == properties(self))
            .unwrap_or(self)
    }
}

impl FromStr for PixelFormat {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self, Error> {
        let has_name = |format: &Self| format.name() == name || format.name().strip_suffix("le") == Some(name);
        let unknown = || Error::new(ErrorKind::Unsupported, format!("unknown pixel format `{name}`"));
        Self::ALL.iter().copied().find(has_name).ok_or_else(unknown)
    }
}

impl TryFrom<String> for PixelFormat {
    type Error = Error;

    fn try_from(name: String) -> Result<Self, Error> {
        name.parse()
    }
}

impl From<PixelFormat> for &str {
    fn from(format: PixelFormat) -> Self {
        format.name()
    }
}

impl fmt::Display for PixelFormat {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

impl fmt::Debug for PixelFormat {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}
