//! Field order and static HDR metadata, from files to the graph and back.

use crate::Shell;

/// A mastering display of 4000 cd/m², as a PNG's `mDCV` chunk and as x265's parameter.
const MDCV: &[u8] = b"\x84\xd0\x3e\x80\x33\xc2\x86\xc4\x1d\x4c\x0b\xb8\x3d\x13\x40\x42\x02\x62\x5a\x00\0\0\0\x32";
const MASTER_DISPLAY: &str = "master-display=G(13250,34500)B(7500,3000)R(34000,16000)WP(15635,16450)L(40000000,50)";
/// MaxCLL 2000 and MaxFALL 400.
const CLLI: &[u8] = b"\x01\x31\x2d\x00\x00\x3d\x09\x00";
const PQ_CICP: &[u8] = &[9, 16, 0, 1];

/// Writes two frames of HDR10, of a grey of about 1000 cd/m².
fn write_hdr10(shell: &Shell, name: &str, parameters: &str) {
    shell.run_ok(&format!(
        "ff -f lavfi -i color=0xC0C0C0:s=64x64:d=0.08 -pix_fmt yuv420p10 -c:v libx265 \
         -x265-params 'log-level=none:colorprim=9:transfer=16:colormatrix=9:{parameters}' {name}"
    ));
}

/// The result of a linear tone curve, which depends on the peak. The default peak comes from the metadata.
fn apply_tonemap(shell: &Shell, input: &str, peak: Option<u32>) -> Vec<u8> {
    let peak = peak.unwrap_or(0);
    shell.run_ok(&format!("pixjit run -i {input} -g tonemap=linear:npl=1:peak={peak},format=gray,crop=1:1 -o out.raw"));
    shell.read("out.raw")
}

#[test]
fn tonemap_uses_the_peak_in_the_metadata() {
    for shell in Shell::for_each_ffmpeg() {
        write_hdr10(&shell, "display.ts", MASTER_DISPLAY);
        write_hdr10(&shell, "content.ts", &format!("{MASTER_DISPLAY}:max-cll=2000,400"));
        shell.run_ok("pixjit run -i display.ts -g null -o header.mkv -- -c:v ffv1");
        shell.write_png("display.png", &[192; 3], &[(b"cICP", PQ_CICP), (b"mDCV", MDCV)]);
        shell.write_png("content.png", &[192; 3], &[(b"cICP", PQ_CICP), (b"mDCV", MDCV), (b"cLLI", CLLI)]);
        for (input, peak) in [
            ("display.ts", 4000),
            ("content.ts", 2000),
            ("header.mkv", 4000),
            ("display.png", 4000),
            ("content.png", 2000),
        ] {
            let actual = apply_tonemap(&shell, input, None);
            assert_eq!(actual, apply_tonemap(&shell, input, Some(peak)), "{input}");
            assert_ne!(actual, apply_tonemap(&shell, input, Some(1000)), "{input}");
        }
        shell.run_ok("cat display.ts content.ts > joined.ts");
        let parts = ["display.ts", "content.ts"].map(|input| apply_tonemap(&shell, input, None));
        assert_eq!(apply_tonemap(&shell, "joined.ts", None), parts.concat());
    }
}

#[test]
fn png_keeps_hdr_metadata_until_it_is_tone_mapped() {
    for shell in Shell::for_each_ffmpeg() {
        shell.write_png("in.png", &[192; 3], &[(b"cICP", PQ_CICP), (b"mDCV", MDCV), (b"cLLI", CLLI)]);
        write_hdr10(&shell, "in.ts", &format!("{MASTER_DISPLAY}:max-cll=2000,400"));
        shell.run_ok("pixjit run -i in.png -g null -o from_png.mkv -- -c:v ffv1");
        let read_chunks = |name| {
            let info = shell.read_png_info(name);
            (info.mastering_display_color_volume.map(|chunk| format!("{chunk:?}")), info.content_light_level)
        };
        assert!(matches!(read_chunks("in.png"), (Some(_), Some(_))));
        for input in ["in.png", "in.ts", "from_png.mkv"] {
            let graph = "[0]scale=8:8;[0]tonemap;[0]tonemap=out_transfer=pq";
            shell.run_ok(&format!("pixjit run -i {input} -g '{graph}' --frames 1 -o hdr.png -o sdr.png -o pq.png"));
            assert_eq!(read_chunks("hdr.png"), read_chunks("in.png"), "{input}");
            assert_eq!(["sdr.png", "pq.png"].map(read_chunks), [(None, None), (None, None)], "{input}");
        }
    }
}

#[test]
fn interlaced_frames_are_scaled_by_field_and_keep_their_flag() {
    let rows = [[40; 16], [200; 16]];
    for shell in Shell::for_each_ffmpeg() {
        for (tag, order) in [("t", "tff"), ("b", "bff")] {
            let header = format!("YUV4MPEG2 W16 H16 F25:1 I{tag} Cmono\nFRAME\n");
            shell.write("in.y4m", [header.into_bytes(), rows.repeat(8).concat()].concat());
            let header = format!("YUV4MPEG2 W16 H16 F25:1 Im Cmono\nFRAME I{tag}ii\n");
            shell.write("mixed.y4m", [header.into_bytes(), rows.repeat(8).concat()].concat());
            shell.run_ok(&format!("ff -i in.y4m -vf setfield={order} -flags +ildct -c:v ffv1 in.mkv"));
            for input in ["in.y4m", "mixed.y4m", "in.mkv"] {
                shell.run_ok(&format!("pixjit run -i {input} -g scale=iw:ih/2 -o out.y4m"));
                assert_eq!(shell.decode_frames("out.y4m", "gray"), rows.repeat(4).concat(), "{input}");
            }
            for input in ["in.y4m", "in.mkv"] {
                shell.run_ok(&format!("pixjit run -i {input} -g '[0]null;[0]setparams=prog' -o a.y4m -o b.y4m"));
                assert_eq!(shell.probe("a.y4m", "v", "stream=field_order"), tag.repeat(2), "{input}");
                assert_eq!(shell.probe("b.y4m", "v", "stream=field_order"), "progressive", "{input}");
            }
        }
    }
}

#[test]
fn interlaced_frames_are_coded_as_interlaced() {
    // The values are `interlaced_frame` and `top_field_first`.
    let cases = [
        ("tff", "out.mp4", "", "1,1"),
        ("bff", "out.mp4", "-flags +cgop", "1,0"),
        ("tff", "out.ts", "", "1,1"),
        ("tff", "out.mp4", "-flags -ildct-ilme", "0,0"),
        ("tff", "out.mp4", "-vf yadif", "0,0"),
        ("tff", "out.mp4", "-profile:v baseline", "0,0"),
        // Its default codec, MPEG-1, has no interlacing.
        ("tff", "out.mpg", "", "0,0"),
    ];
    for shell in Shell::for_each_ffmpeg() {
        shell.run_ok("clip 64x64 1 -pix_fmt yuv420p in.y4m");
        for (order, output, options, expected) in cases {
            shell.run_ok(&format!("pixjit run -i in.y4m -g setfield={order},scale=iw/2:ih/2 -o {output} -- {options}"));
            let actual = shell.probe(output, "v", "frame=interlaced_frame,top_field_first:frame_side_data=");
            assert_eq!(actual, expected, "{order} {output} {options}, {:?}", shell.ffmpeg_directory);
        }
    }
}
