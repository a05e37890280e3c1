//! Packed, semi-planar, float and big-endian pixel formats lose nothing on their way through files.

use pixjit::{Family, PixelFormat};

use crate::Shell;

const FORMATS: &str = "rgb0 bgr0 0rgb 0bgr ya8 ya16le nv12 nv16 p010le p210le x2rgb10le rgb565le rgb565be gray16be \
    rgb48be rgba64be yuv420p10be yuva444p16be gbrp12be p010be rgbf32le rgbaf32le rgbaf16le grayf16le gbrpf16le gbrapf16le";

fn list_formats() -> impl Iterator<Item = PixelFormat> {
    FORMATS.split_whitespace().map(|name| name.parse().unwrap())
}

/// Writes `FORMAT.raw` for each format: a 16x8 frame of noise. Floats range from 0 to 4.
fn write_noise(shell: &Shell) {
    let noise = (0..16 * 8 * 4u32).map(|index| (index.wrapping_mul(2_654_435_761) >> 16) as u16);
    shell.write("integers.raw", noise.clone().flat_map(u16::to_le_bytes).collect::<Vec<_>>());
    shell.write("floats.raw", noise.flat_map(|value| (f32::from(value) / 16384.0).to_le_bytes()).collect::<Vec<_>>());
    let chain = |format: PixelFormat| format!("[{}]copy,scale,format={format};", u8::from(format.is_float()));
    let chains: String = list_formats().map(chain).collect();
    let outputs: String = list_formats().map(|format| format!(" -o {format}.raw")).collect();
    shell.run_ok(&format!(
        "pixjit run -i integers.raw --raw rgba64le:16x8 -i floats.raw --raw gbrapf32le:16x8 -g '{chains}' {outputs}"
    ));
}

/// A raw file's bytes, without the unused one in each pixel of formats such as `rgb0`.
fn read_samples(shell: &Shell, name: &str, format: PixelFormat) -> Vec<u8> {
    let bytes = shell.read(name);
    match format.name() {
        "rgb0" | "bgr0" => bytes.chunks(4).flat_map(|pixel| &pixel[..3]).copied().collect(),
        "0rgb" | "0bgr" => bytes.chunks(4).flat_map(|pixel| &pixel[1..]).copied().collect(),
        _ => bytes,
    }
}

/// Writes each of `formats` to a file with `extension`, and asserts that reading it back restores every sample.
fn assert_round_trips(shell: &Shell, formats: &[PixelFormat], extension: &str, options: &str) {
    let expand = |pattern: &str| -> String {
        let expand_one = |(index, format): (usize, &PixelFormat)| {
            pattern.replace('#', &index.to_string()).replace('@', format.name()).replace("EXT", extension)
        };
        formats.iter().enumerate().map(expand_one).collect()
    };
    let (inputs, outputs) = (expand(" -i @.raw --raw @:16x8"), expand(" -o @.EXT"));
    shell.run_ok(&format!("pixjit run {inputs} -g '{}' {outputs} {options}", expand("[#]format=@;")));
    let files = expand(" -i @.EXT -o @-actual.raw");
    shell.run_ok(&format!("pixjit run {files} -g '{}'", expand("[#]format=@;")));
    let differs = |&&format: &&PixelFormat| {
        read_samples(shell, &format!("{format}.raw"), format)
            != read_samples(shell, &format!("{format}-actual.raw"), format)
    };
    let changed: Vec<_> = formats.iter().filter(differs).collect();
    assert!(changed.is_empty(), "{extension} {options}, {:?}: {changed:?}", shell.ffmpeg_directory);
}

fn select_formats(predicate: impl Fn(PixelFormat) -> bool) -> Vec<PixelFormat> {
    list_formats().filter(|&format| predicate(format)).collect()
}

#[test]
fn png_and_y4m_lose_nothing() {
    let shell = Shell::new();
    write_noise(&shell);
    assert_round_trips(
        &shell,
        &select_formats(|format| format.family() != Family::Yuv && !format.is_float()),
        "png",
        "",
    );
    assert_round_trips(
        &shell,
        &select_formats(|format| format.family() == Family::Yuv && !format.has_alpha()),
        "y4m",
        "",
    );
}

#[test]
fn a_lossless_codec_loses_nothing() {
    for shell in Shell::for_each_ffmpeg() {
        write_noise(&shell);
        let formats = select_formats(|format| !format.is_float());
        assert_round_trips(&shell, &formats, "mkv", "-- -c:v ffv1");
    }
}

#[test]
fn pictures_that_ffmpeg_writes_lose_nothing() {
    for shell in Shell::for_each_ffmpeg() {
        write_noise(&shell);
        // EXR has premultiplied alpha, so FFmpeg 9 premultiplies any frame that is not tagged as such.
        let options = if shell.ffmpeg_directory.is_some() { "-- -vf setparams=alpha_mode=premultiplied" } else { "" };
        assert_round_trips(&shell, &select_formats(PixelFormat::is_float), "exr", options);
        assert_round_trips(
            &shell,
            &select_formats(|format| format.family() != Family::Yuv && !format.is_float()),
            "tif",
            "",
        );
    }
}

#[test]
fn the_pix_fmt_option_can_name_the_graph_s_own_format() {
    for shell in Shell::for_each_ffmpeg() {
        write_noise(&shell);
        let mut changed = Vec::new();
        // FFmpeg has no conversion to packed floats.
        for format in select_formats(|format| !format.is_float()) {
            let options = format!("-f rawvideo -pix_fmt {format}");
            shell.run_ok(&format!("pixjit run -i {format}.raw --raw {format}:16x8 -g null -o out.bin -- {options}"));
            changed.extend((shell.read("out.bin") != shell.read(&format!("{format}.raw"))).then_some(format));
        }
        assert!(changed.is_empty(), "{:?}: {changed:?}", shell.ffmpeg_directory);
    }
}

#[test]
fn floats_with_a_variable_frame_rate_are_not_clipped() {
    for shell in Shell::for_each_ffmpeg() {
        shell.run_ok(
            "clip 2x2 3 -vf 'settb=1/1000,setpts=N*40+N*N' -fps_mode passthrough -enc_time_base 1/1000 -c:v ffv1 in.mkv",
        );
        let run = "pixjit run -i in.mkv -g format=gbrpf32le,pixel=4";
        let expected = 4f32.to_le_bytes().repeat(3 * 12);
        shell.run_ok(&format!("{run} -o f%d.exr; pixjit run -i f%d.exr -g null -o out.raw"));
        assert_eq!(shell.read("out.raw"), expected);
        // No video codec of FFmpeg 5 holds floats.
        if shell.ffmpeg_directory.is_some() {
            shell.run_ok(&format!("{run} -o out.nut -- -c:v rawvideo; pixjit run -i out.nut -g null -o out.raw"));
            assert_eq!(shell.read("out.raw"), expected);
            assert_eq!(shell.probe("out.nut", "v", "packet=pts_time"), "0.000000 0.041000 0.084000");
        }
    }
}

#[test]
fn half_float_exr_is_not_clipped() {
    for shell in Shell::for_each_ffmpeg() {
        for (format, plane_count) in [("grayf32le", 1), ("gbrpf32le", 3), ("gbrapf32le", 4)] {
            let planes = [[2f32, 4.0, 8.0, -0.5], [0.25, 1.5, 100.0, 0.0], [3.0, 5.0, 7.0, 9.0], [1.0; 4]];
            let expected: Vec<_> =
                planes[..plane_count].iter().flatten().flat_map(|value| value.to_le_bytes()).collect();
            shell.write("in.raw", &expected);
            shell.run_ok(&format!(
                "ff -f rawvideo -pixel_format {format} -s 2x2 -i in.raw -format half half.exr
                pixjit run -i half.exr -g format={format} -o out.raw
                pixjit run -i half.exr -g null -o copy.exr
                pixjit run -i copy.exr -g null -o copy.raw"
            ));
            assert_eq!(shell.read("copy.raw"), expected, "{format}, {:?}", shell.ffmpeg_directory);
            assert_eq!(shell.read("out.raw"), expected, "{format}, {:?}", shell.ffmpeg_directory);
        }
    }
}

#[test]
fn exr_is_linear() {
    for shell in Shell::for_each_ffmpeg() {
        shell.write("in.raw", 0.18f32.to_le_bytes().repeat(12));
        shell.run_ok(
            "ff -f rawvideo -pixel_format gbrpf32le -s 2x2 -i in.raw in.exr
            pixjit run -i in.exr -g scale=out_transfer=srgb,format=rgb24 -o out.raw",
        );
        assert_eq!(shell.read("out.raw"), [118; 12], "{:?}", shell.ffmpeg_directory);
    }
}

#[test]
fn y4m_stores_half_float_grey_as_integers() {
    let shell = Shell::new();
    shell.write("in.raw", 0x3C00u16.to_le_bytes().repeat(4));
    shell.run_ok("pixjit run -i in.raw --raw grayf16:2x2 -g null -o out.y4m");
    assert_eq!(shell.decode_frames("out.y4m", "gray16le"), [0xFF; 8]);
}
