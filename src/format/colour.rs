//! Colour tags, by FFmpeg's names and numbers (which are those of ITU-T H.273).

use std::fmt;

use serde::{Deserialize, Serialize};

macro_rules! tag {
    ($(#[$doc:meta])* $tag:ident { $($variant:ident = $code:literal [$name:literal $(, $alias:literal)*],)* }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
        #[non_exhaustive]
        pub enum $tag {
            $(#[doc = concat!("`", $name, "`")] $variant = $code,)*
        }

        impl $tag {
            /// Every name and alias, with its value.
            pub const NAMES: &[(&str, Self)] = &[$(($name, Self::$variant), $(($alias, Self::$variant),)*)*];

            /// FFmpeg's name for the value.
            pub fn name(self) -> &'static str {
                match self {
                    $(Self::$variant => $name,)*
                }
            }

            /// The value with this name or alias.
            pub fn from_name(name: &str) -> Option<Self> {
                Self::NAMES.iter().find(|&&(candidate, _)| candidate == name).map(|&(_, value)| value)
            }

            /// The value with this code in FFmpeg's enumeration.
            pub fn from_code(code: i32) -> Option<Self> {
                Self::NAMES.iter().map(|&(_, value)| value).find(|&value| value as i32 == code)
            }
        }

        impl fmt::Display for $tag {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.pad(self.name())
            }
        }
    };
}

tag! {
    /// The matrix between RGB and YUV. Those after `Bt2020` pass through a graph, but converting one is an error.
    Matrix {
        Rgb = 0 ["gbr", "rgb"],
        Bt709 = 1 ["bt709"],
        Fcc = 4 ["fcc"],
        Bt470bg = 5 ["bt470bg", "bt601", "bt470"],
        Smpte170m = 6 ["smpte170m"],
        Smpte240m = 7 ["smpte240m"],
        Bt2020 = 9 ["bt2020nc", "bt2020", "bt2020_ncl"],
        YCgCo = 8 ["ycgco"],
        Bt2020Constant = 10 ["bt2020c"],
        Smpte2085 = 11 ["smpte2085"],
        ChromaDerived = 12 ["chroma-derived-nc"],
        ChromaDerivedConstant = 13 ["chroma-derived-c"],
        ICtCp = 14 ["ictcp"],
        IptC2 = 15 ["ipt-c2"],
        YCgCoRe = 16 ["ycgco-re"],
        YCgCoRo = 17 ["ycgco-ro"],
    }
}

tag! {
    /// The code values of black and white.
    Range {
        Limited = 1 ["tv", "limited", "mpeg"],
        Full = 2 ["pc", "full", "jpeg"],
    }
}

tag! {
    /// The chromaticities of red, green, blue and white.
    Primaries {
        Bt709 = 1 ["bt709"],
        Bt470m = 4 ["bt470m"],
        Bt470bg = 5 ["bt470bg"],
        Smpte170m = 6 ["smpte170m"],
        Smpte240m = 7 ["smpte240m"],
        Film = 8 ["film"],
        Bt2020 = 9 ["bt2020"],
        Smpte431 = 11 ["smpte431"],
        Smpte432 = 12 ["smpte432"],
        Smpte428 = 10 ["smpte428"],
        Ebu3213 = 22 ["ebu3213", "jedec-p22"],
    }
}

tag! {
    /// The transfer characteristic, which maps between code values and linear light.
    Transfer {
        Bt709 = 1 ["bt709", "bt1886"],
        Gamma22 = 4 ["bt470m", "gamma22"],
        Gamma28 = 5 ["bt470bg", "gamma28"],
        Smpte170m = 6 ["smpte170m"],
        Smpte240m = 7 ["smpte240m"],
        Linear = 8 ["linear"],
        Srgb = 13 ["iec61966-2-1", "srgb"],
        Bt2020Ten = 14 ["bt2020-10"],
        Bt2020Twelve = 15 ["bt2020-12"],
        Pq = 16 ["smpte2084", "pq"],
        Hlg = 18 ["arib-std-b67", "hlg"],
        Log100 = 9 ["log100"],
        Log316 = 10 ["log316"],
        Xvycc = 11 ["iec61966-2-4"],
        Bt1361 = 12 ["bt1361e"],
        Smpte428 = 17 ["smpte428"],
    }
}

tag! {
    /// The position of a chroma sample relative to the luma samples that it covers.
    ChromaLocation {
        Left = 1 ["left"],
        Center = 2 ["center"],
        TopLeft = 3 ["topleft"],
        Top = 4 ["top"],
        BottomLeft = 5 ["bottomleft"],
        Bottom = 6 ["bottom"],
    }
}

/// The colour metadata of a picture. `None` means unspecified.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Colour {
    /// The matrix between RGB and YUV.
    pub matrix: Option<Matrix>,
    /// The code values of black and white.
    pub range: Option<Range>,
    /// The chromaticities of red, green, blue and white.
    pub primaries: Option<Primaries>,
    /// The transfer characteristic, which maps between code values and linear light.
    pub transfer: Option<Transfer>,
    /// The position of chroma samples.
    pub chroma_location: Option<ChromaLocation>,
}

/// The light levels in a stream's static HDR metadata, in cd/m². 0 means unknown.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct HdrMetadata {
    /// The peak luminance of the mastering display (SMPTE ST 2086).
    pub mastering_peak: u32,
    /// The maximum content light level, MaxCLL (CTA-861.3).
    pub max_cll: u32,
}
