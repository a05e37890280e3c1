//! YUV4MPEG2 in and out.

use crate::{Shell, assert_near};

#[test]
fn every_colour_space_that_ffmpeg_writes_is_read_and_written() {
    let shell = Shell::new();
    let plain = ["gray", "gray9", "gray10", "gray12", "gray16", "yuv411p", "yuva444p"].map(String::from);
    let depths = |sampling| ["", "9", "10", "12", "14", "16"].map(|depth| format!("yuv{sampling}p{depth}"));
    let formats: Vec<_> = plain.into_iter().chain([420, 422, 444].into_iter().flat_map(depths)).collect();
    let mut script = String::new();
    for format in &formats {
        // FFmpeg 5 writes short chroma rows at odd widths above 8 bits.
        let size = if format.ends_with('p') || format.starts_with("gray") { "7x5" } else { "6x5" };
        script +=
            &format!("clip {size} 2 -pix_fmt {format} {format}.y4m; ff -i {format}.y4m -f rawvideo {format}.expected;");
    }
    let expand_per_format = |pattern: &str| {
        (0..formats.len()).map(|n| pattern.replace('#', &n.to_string()).replace('@', &formats[n])).collect::<String>()
    };
    script += &format!(
        "pixjit run -g '{}' {};",
        expand_per_format("[#]split[a#][b#];"),
        expand_per_format(" -i @.y4m -o @.raw -o @-out.y4m")
    );
    shell.run_ok(
        &(script + &expand_per_format("cmp @.expected @.raw; ff -i @-out.y4m -f rawvideo - | cmp - @.expected;")),
    );
}

#[test]
fn header_tags_round_trip() {
    let shell = Shell::new();
    for tags in [
        "W3 H3 F30000:1001 It A10:11 C420mpeg2 XCOLORRANGE=LIMITED",
        "W3 H3 F25:1 Ib A0:0 C420paldv XCOLORRANGE=FULL",
        "W3 H3 F1:2 Ip A1:1 C420jpeg XCOLORRANGE=FULL",
    ] {
        shell.write("in.y4m", format!("YUV4MPEG2 {tags}\nFRAME\nabcdefghijklmnopq"));
        shell.run_ok("pixjit run -i in.y4m -g null -o out.y4m; cmp in.y4m out.y4m");
    }
}

#[test]
fn optional_and_unknown_tags_are_accepted() {
    let shell = Shell::new();
    shell.write("in.Y4M", "YUV4MPEG2 H2 W2 I? XLENGTH=1\nFRAME Ipp1\nabcdef");
    assert_eq!(shell.run_ok("pixjit run -i in.Y4M -g null -o out.RAW; cat out.RAW"), "abcdef");
}

#[test]
fn the_colour_space_comes_from_c_then_xyscss_then_the_default() {
    let shell = Shell::new();
    for (tags, frame_bytes, expected) in [
        ("XYSCSS=420P10", 12, "C420p10"),
        ("XYSCSS=444", 12, "C444"),
        ("XYSCSS=420MPEG2", 6, "C420mpeg2"),
        ("C422 XYSCSS=420JPEG", 8, "C422"),
        ("XYSCSS=OTHER C422", 8, "C422"),
        ("Ip", 6, "C420jpeg"),
    ] {
        let frame = format!("FRAME\n{}", "\x01".repeat(frame_bytes));
        shell.write("in.y4m", format!("YUV4MPEG2 W2 H2 {tags}\n{frame}"));
        let actual = shell.run_ok("pixjit run -i in.y4m -g null -o -");
        assert_eq!(actual, format!("YUV4MPEG2 W2 H2 F25:1 Ip A0:0 {expected} XCOLORRANGE=LIMITED\n{frame}"));
    }
}

#[test]
fn an_invalid_file_is_rejected_with_its_cause() {
    let shell = Shell::new();
    for (file, cause) in [
        ("", "empty"),
        ("RIFF", "no y4m header"),
        ("YUV4MPEG2 W2 H2 C421\n", "C421"),
        ("YUV4MPEG2 W2 H2 XYSCSS=421\n", "XYSCSS=421"),
        ("YUV4MPEG2 W2 H2 F25:0\n", "F25:0"),
        ("YUV4MPEG2 W99999999 H99999999\n", "limits"),
        ("YUV4MPEG2 W2 H2\n", "no frames"),
        ("YUV4MPEG2 W2 H2\nFRAME\nabcdefFRAME\nabc", "frame 2: the input is truncated"),
        ("YUV4MPEG2 W2 H2\nFRAME\nabcdefgFRAME\nabcdef", "no FRAME line"),
    ] {
        shell.write("in.y4m", file);
        shell.run_failing(1, cause, "pixjit run -i in.y4m -g null -o out.y4m");
        assert_eq!(shell.list_files(), ["in.y4m"]);
    }
}

#[test]
fn unsupported_formats_are_converted_to_the_closest_supported() {
    let shell = Shell::with_clip();
    for (format, stored) in [
        ("nv12", "yuv420p"),
        ("p010", "yuv420p10le"),
        ("rgb24", "yuv444p"),
        ("yuyv422", "yuv422p"),
        ("grayf32", "gray16le"),
    ] {
        shell.run_ok(&format!("pixjit run -i in.y4m -g format={format} -o out.y4m"));
        assert_eq!(shell.probe("out.y4m", "v", "stream=pix_fmt"), stored);
    }
}

#[test]
fn the_output_gets_the_matrix_that_its_reader_will_assume() {
    let shell = Shell::new();
    // Red is 63, 102, 240 in BT.709 and 81, 90, 240 in BT.601.
    shell.write("hd.raw", [[63; 1280], [102; 1280], [240; 1280]].concat());
    let last_pixel = |graph: &str| {
        shell.run_ok(&format!("pixjit run -i hd.raw --raw yuv444p:1280x1 -g {graph} -o out.y4m"));
        shell.decode_frames("out.y4m", "yuv444p")
    };
    assert_near(&last_pixel("crop=1:1"), &[81, 90, 240], 0.5);
    assert_near(&last_pixel("crop=1:1,scale=out_color_matrix=bt709"), &[63, 102, 240], 0.0);
}
