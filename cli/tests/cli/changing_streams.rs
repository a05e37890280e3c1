//! Inputs whose size, pixel format or colour tags change in mid-stream.

use crate::{Shell, assert_near};

const FIT: &str = "scale=96:96:force_original_aspect_ratio=decrease,pad=96:96:-1:-1";
const RED: [u8; 3] = [200, 30, 40];

/// `part NAME SOURCE OPTIONS...` writes five lossless frames. Each part's timestamps continue those of the last.
const PART: &str = r#"
    offset=0
    part() { ff -f lavfi -i "$2" -frames:v 5 -c:v libx264 -qp 0 -output_ts_offset ${offset}ms "${@:3}" $1; ((offset += 200)); }
"#;

fn write_landscape_then_portrait(shell: &Shell) {
    shell.run_ok(&format!("{PART} part a.ts testsrc2=s=96x64; part b.ts testsrc2=s=64x96; cat a.ts b.ts > in.ts"));
}

#[test]
fn the_graph_gets_each_frame_at_its_own_size() {
    for shell in Shell::for_each_ffmpeg() {
        write_landscape_then_portrait(&shell);
        let message = shell.run_ok(&format!("pixjit run -i in.ts -g {FIT} -o out.mkv -- -c:v ffv1 2>&1"));
        assert_eq!(message, "");
        shell.run_ok(&format!("ff -i in.ts -vf {FIT} -c:v ffv1 expected.mkv"));
        assert_near(&shell.decode_frames("out.mkv", "yuv420p"), &shell.decode_frames("expected.mkv", "yuv420p"), 0.0);
        assert_eq!(shell.probe("out.mkv", "v", "packet=pts"), shell.probe("expected.mkv", "v", "packet=pts"));
    }
}

#[test]
fn the_frame_count_and_parameters_survive_a_change() {
    let shell = Shell::new();
    write_landscape_then_portrait(&shell);
    shell.run_ok("pixjit run -i in.ts -g 'format=gray,geq=W+N*$step,crop=1:1' --set step=2 -o out.raw");
    assert_eq!(shell.read("out.raw"), [96, 98, 100, 102, 104, 74, 76, 78, 80, 82]);
}

#[test]
fn an_output_keeps_the_size_of_its_first_frame() {
    for shell in Shell::for_each_ffmpeg() {
        write_landscape_then_portrait(&shell);
        for (output, options) in [("out.mkv", "-- -c:v ffv1"), ("out.y4m", "")] {
            let message = shell.run_ok(&format!("pixjit run -i in.ts -g hflip -o {output} {options} 2>&1"));
            assert_eq!(message, format!("note: {output}: frames of 64x96 are scaled to the first frame's 96x64"));
            shell.run_ok("ff -i in.ts -vf hflip expected.y4m");
            assert_near(&shell.decode_frames(output, "gray"), &shell.decode_frames("expected.y4m", "gray"), 1.0);
            assert_eq!(shell.probe(output, "v", "stream=width,height,sample_aspect_ratio"), "96,64,1:1");
        }
    }
}

#[test]
fn the_graph_gets_each_frame_in_its_own_pixel_format() {
    for shell in Shell::for_each_ffmpeg() {
        shell.run_ok(&format!(
            "{PART}
            part a.ts testsrc2=s=32x32
            part b.ts testsrc=s=48x64 -pix_fmt yuv444p10
            part c.ts testsrc2=s=32x32,hflip
            part d.ts testsrc=s=32x32,vflip -pix_fmt yuv444p10
            cat a.ts b.ts c.ts d.ts > in.ts
            graph=crop=32:32,format=yuv444p16
            pixjit run -i in.ts -g $graph -o out.raw
            for name in a b c d; do pixjit run -i $name.ts -g $graph -o $name.raw; done
            cat a.raw b.raw c.raw d.raw | cmp - out.raw"
        ));
        assert_eq!(shell.read("out.raw").len(), 20 * 32 * 32 * 6);
    }
}

#[test]
fn colours_survive_a_change_of_matrix_range_and_format() {
    let parts = [("bt470bg", "tv", "yuv420p"), ("bt709", "tv", "yuv420p"), ("bt709", "pc", "yuvj420p")];
    let deep_parts = [("bt709", "pc", "yuv422p10"), ("bt470bg", "tv", "yuv422p10")];
    for shell in Shell::for_each_ffmpeg() {
        let mut script = String::from(PART);
        for (index, (matrix, range, format)) in parts.into_iter().chain(deep_parts).enumerate() {
            script += &format!(
                "part {index}.ts color=0xC81E28:s=16x16,format=rgb24 -pix_fmt {format} -colorspace {matrix} \
                 -color_range {range} -vf scale=out_color_matrix={matrix}:out_range={range}:flags=accurate_rnd;"
            );
        }
        shell.run_ok(&(script + "cat ?.ts > in.ts"));
        shell.run_ok("pixjit run -i in.ts -g format=rgb24 -o direct.raw");
        shell.run_ok("pixjit run -i in.ts -g hflip -o out.mkv -- -c:v ffv1");
        shell.run_ok("pixjit run -i out.mkv -g format=rgb24 -o encoded.raw");
        assert_eq!(shell.probe("out.mkv", "v", "stream=pix_fmt,color_range,color_space"), "yuv420p,tv,bt470bg");
        for frames in ["direct.raw", "encoded.raw"].map(|file| shell.read(file)) {
            assert_eq!(frames.len(), 25 * 256 * 3);
            frames.chunks(256 * 3).for_each(|frame| assert_near(frame, &RED.repeat(256), 1.5));
        }
    }
}

#[test]
fn hdr_frames_are_tone_mapped_into_an_output_that_starts_as_sdr() {
    for shell in Shell::for_each_ffmpeg() {
        shell.run_ok(&format!(
            "{PART}
            part a.ts color=gray:s=16x16 -vf setparams=color_primaries=1:color_trc=1 -color_primaries 1 -color_trc 1
            part b.ts color=gray:s=16x16 -vf setparams=color_primaries=9:color_trc=16 -color_primaries 9 -color_trc 16
            cat a.ts b.ts > in.ts
            pixjit run -i in.ts -g null -o out.raw
            pixjit run -i a.ts -g null -o a.raw
            pixjit run -i b.ts -g tonemap,format=yuv420p -o b.raw"
        ));
        assert_near(&shell.read("out.raw"), &[shell.read("a.raw"), shell.read("b.raw")].concat(), 0.2);
    }
}

#[test]
fn each_file_of_a_sequence_keeps_its_size() {
    for shell in Shell::for_each_ffmpeg() {
        for extension in ["png", "jpg", "bmp", "tif"] {
            shell.run_ok(&format!(
                "clip 8x4 1 f1.{extension}; clip 16x8 1 f2.{extension}; clip 6x8 1 f3.{extension}
                pixjit run -i f%d.{extension} -g format=gray,geq=W*10+H,crop=1:1 -o out.raw"
            ));
            assert_eq!(shell.read("out.raw"), [84, 168, 68], "{extension}");
        }
        shell.run_ok("pixjit run -i f%d.png -g null -o out%d.png");
        assert_eq!(shell.probe("out3.png", "v", "stream=width,height"), "8,4");
    }
}

#[test]
fn joined_y4m_files_are_read_with_their_own_headers() {
    let shell = Shell::new();
    let first = "YUV4MPEG2 W2 H1 F25:1 Cmono\nFRAME\nab";
    shell.write("in.y4m", format!("{first}YUV4MPEG2 W3 H1 F50:2 Cmono16\nFRAME\nccddee"));
    assert_eq!(shell.run_ok("pixjit run -i in.y4m -g hflip,crop=2:1:0:0,format=gray -o out.raw; cat out.raw"), "baed");
    shell.write("in.y4m", format!("{first}YUV4MPEG2 W2 H1 F30:1 Cmono\nFRAME\nab"));
    shell.run_failing(1, "the frame rate changes from 25/1 to 30/1", "pixjit run -i in.y4m -g null -o out.raw");
}

#[test]
fn metadata_is_not_mistaken_for_frame_properties() {
    for shell in Shell::for_each_ffmpeg() {
        let text = "'title= fmt:gray s:2x2 color_trc:smpte2084'";
        shell.run_ok(&format!("clip 16x8 3 -metadata {text} -metadata:s:v {text} -pix_fmt yuv420p in.mkv"));
        shell.run_ok("pixjit run -i in.mkv -g null -o out.raw");
        assert_eq!(shell.read("out.raw"), shell.decode_frames("in.mkv", "yuv420p"));
    }
}
