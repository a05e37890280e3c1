//! Named colours, sizes and frame rates.

/// Space-separated `name=value` pairs.
#[derive(Clone, Copy)]
pub(super) struct Names(&'static str);

impl Names {
    fn pairs(self) -> impl Iterator<Item = (&'static str, &'static str)> {
        self.0.split(' ').filter_map(|pair| pair.split_once('='))
    }

    pub fn names(self) -> impl Iterator<Item = &'static str> {
        self.pairs().map(|pair| pair.0)
    }

    /// Returns the value of the name `text`, ignoring case, or `text` itself if it is not a name.
    pub fn expand(self, text: &str) -> &str {
        self.pairs().find(|pair| pair.0.eq_ignore_ascii_case(text)).map_or(text, |pair| pair.1)
    }
}

pub(super) const RATES: Names =
    Names("ntsc=30000/1001 pal=25 qntsc=30000/1001 qpal=25 sntsc=30000/1001 spal=25 film=24 ntsc-film=24000/1001");

pub(super) const SIZES: Names = Names(
    "ntsc=720x480 pal=720x576 qntsc=352x240 qpal=352x288 sntsc=640x480 spal=768x576 film=352x240 ntsc-film=352x240 \
    sqcif=128x96 qcif=176x144 cif=352x288 4cif=704x576 16cif=1408x1152 qqvga=160x120 qvga=320x240 vga=640x480 \
    svga=800x600 xga=1024x768 uxga=1600x1200 qxga=2048x1536 sxga=1280x1024 qsxga=2560x2048 hsxga=5120x4096 \
    wvga=852x480 wxga=1366x768 wsxga=1600x1024 wuxga=1920x1200 woxga=2560x1600 wqhd=2560x1440 wqsxga=3200x2048 \
    wquxga=3840x2400 whsxga=6400x4096 whuxga=7680x4800 cga=320x200 ega=640x350 hd480=852x480 hd720=1280x720 \
    hd1080=1920x1080 2k=2048x1080 2kflat=1998x1080 2kscope=2048x858 4k=4096x2160 4kflat=3996x2160 4kscope=4096x1716 \
    nhd=640x360 hqvga=240x160 wqvga=400x240 fwqvga=432x240 hvga=480x320 qhd=960x540 2kdci=2048x1080 4kdci=4096x2160 \
    uhd2160=3840x2160 uhd4320=7680x4320",
);

pub(super) const COLOURS: Names = Names(
    "aliceblue=f0f8ff antiquewhite=faebd7 aqua=00ffff aquamarine=7fffd4 azure=f0ffff beige=f5f5dc bisque=ffe4c4 \
    black=000000 blanchedalmond=ffebcd blue=0000ff blueviolet=8a2be2 brown=a52a2a burlywood=deb887 cadetblue=5f9ea0 \
    chartreuse=7fff00 chocolate=d2691e coral=ff7f50 cornflowerblue=6495ed cornsilk=fff8dc crimson=dc143c cyan=00ffff \
    darkblue=00008b darkcyan=008b8b darkgoldenrod=b8860b darkgray=a9a9a9 darkgreen=006400 darkkhaki=bdb76b \
    darkmagenta=8b008b darkolivegreen=556b2f darkorange=ff8c00 darkorchid=9932cc darkred=8b0000 darksalmon=e9967a \
    darkseagreen=8fbc8f darkslateblue=483d8b darkslategray=2f4f4f darkturquoise=00ced1 darkviolet=9400d3 \
    deeppink=ff1493 deepskyblue=00bfff dimgray=696969 dodgerblue=1e90ff firebrick=b22222 floralwhite=fffaf0 \
    forestgreen=228b22 fuchsia=ff00ff gainsboro=dcdcdc ghostwhite=f8f8ff gold=ffd700 goldenrod=daa520 gray=808080 \
    green=008000 greenyellow=adff2f honeydew=f0fff0 hotpink=ff69b4 indianred=cd5c5c indigo=4b0082 ivory=fffff0 \
    khaki=f0e68c lavender=e6e6fa lavenderblush=fff0f5 lawngreen=7cfc00 lemonchiffon=fffacd lightblue=add8e6 \
    lightcoral=f08080 lightcyan=e0ffff lightgoldenrodyellow=fafad2 lightgreen=90ee90 lightgrey=d3d3d3 \
    lightpink=ffb6c1 lightsalmon=ffa07a lightseagreen=20b2aa lightskyblue=87cefa lightslategray=778899 \
    lightsteelblue=b0c4de lightyellow=ffffe0 lime=00ff00 limegreen=32cd32 linen=faf0e6 magenta=ff00ff maroon=800000 \
    mediumaquamarine=66cdaa mediumblue=0000cd mediumorchid=ba55d3 mediumpurple=9370d8 mediumseagreen=3cb371 \
    mediumslateblue=7b68ee mediumspringgreen=00fa9a mediumturquoise=48d1cc mediumvioletred=c71585 \
    midnightblue=191970 mintcream=f5fffa mistyrose=ffe4e1 moccasin=ffe4b5 navajowhite=ffdead navy=000080 \
    oldlace=fdf5e6 olive=808000 olivedrab=6b8e23 orange=ffa500 orangered=ff4500 orchid=da70d6 palegoldenrod=eee8aa \
    palegreen=98fb98 paleturquoise=afeeee palevioletred=d87093 papayawhip=ffefd5 peachpuff=ffdab9 peru=cd853f \
    pink=ffc0cb plum=dda0dd powderblue=b0e0e6 purple=800080 red=ff0000 rosybrown=bc8f8f royalblue=4169e1 \
    saddlebrown=8b4513 salmon=fa8072 sandybrown=f4a460 seagreen=2e8b57 seashell=fff5ee sienna=a0522d silver=c0c0c0 \
    skyblue=87ceeb slateblue=6a5acd slategray=708090 snow=fffafa springgreen=00ff7f steelblue=4682b4 tan=d2b48c \
    teal=008080 thistle=d8bfd8 tomato=ff6347 turquoise=40e0d0 violet=ee82ee wheat=f5deb3 white=ffffff \
    whitesmoke=f5f5f5 yellow=ffff00 yellowgreen=9acd32",
);
