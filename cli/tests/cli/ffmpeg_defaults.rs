//! Container jobs for which FFmpeg alone is no reference: pixjit's own options, and defaults that differ on purpose.

use pixjit::PixelFormat;

use crate::{Shell, assert_near};

const VIDEO: &str = "-f lavfi -i testsrc2=s=64x48:d=2";
const RED: [u8; 3] = [200, 30, 40];

/// The peak level, from 0 to 1, of each half second of a file's audio.
fn measure_peaks(shell: &Shell, file: &str) -> Vec<f64> {
    shell.run_ok(&format!("ff -i {file} -af aresample=8000:async=1:first_pts=0 -ac 1 -f s8 audio.raw"));
    let peak = |chunk: &[u8]| f64::from(chunk.iter().map(|byte| byte.cast_signed().unsigned_abs()).max().unwrap());
    shell.read("audio.raw").chunks(4000).filter(|chunk| chunk.len() > 3000).map(|chunk| peak(chunk) / 128.0).collect()
}

#[test]
fn delivery_codecs_get_the_chroma_subsampling_of_the_input() {
    for shell in Shell::for_each_ffmpeg() {
        shell.run_ok(&format!("ff {VIDEO} -t 0.2 420.mp4 -t 0.2 -pix_fmt yuv422p10 422.mp4"));
        for (arguments, expected) in [
            ("-i 420.mp4 -g lutrgb=r=val -o out.mkv -- -crf 18", "yuv420p"),
            ("-i 420.mp4 -g lutrgb=r=val -o out.mkv -- -c:v libvpx-vp9", "yuv420p"),
            ("-i 420.mp4 -i 420.mp4 -g xfade=fade:0.1:0.1 -o out.mkv", "yuv420p"),
            ("-i 422.mp4 -i 422.mp4 -g xfade=fade:0.1:0.1 -o out.mkv", "yuv422p10le"),
            ("-i 420.mp4 -g format=yuv444p -o out.mkv", "yuv444p"),
            ("-i 420.mp4 -g lutrgb=r=val -o out.mkv -- -pix_fmt yuv444p", "yuv444p"),
            ("-i 420.mp4 -g lutrgb=r=val -o out.mkv -- -qp 0", "yuv444p"),
            ("-i 420.mp4 -g lutrgb=r=val -o out.mkv -- -c:v ffv1", "bgr0"),
        ] {
            shell.run_ok(&format!("pixjit run {arguments}"));
            assert_eq!(shell.probe("out.mkv", "v", "stream=pix_fmt"), expected, "{arguments}");
        }
    }
}

#[test]
fn colours_survive_conversions_and_containers_without_tags() {
    for shell in Shell::for_each_ffmpeg() {
        shell.run_ok("ff -f lavfi -i color=0xC81E28:s=720x16:d=0.04 -qp 0 sd.mp4 -frames:v 1 -q:v 1 photo.jpg");
        shell.run_ok(
            "ff -f lavfi -i color=0xC81E28:s=720x480:d=0.04 -qp 0 ntsc.mp4 ntsc.y4m
            pixjit run -i sd.mp4 -g scale=out_color_matrix=bt709:out_range=pc,format=yuv420p10 -o tagged.mkv -- -c:v ffv1",
        );
        for (arguments, output, options) in [
            ("-i sd.mp4 -g scale=1280:16", "out.avi", "-q:v 1"),
            ("-i ntsc.mp4 -g scale=1280:720", "out.avi", ""),
            ("-i ntsc.y4m -g scale=1280:720", "out.avi", "-c:v ffv1"),
            ("-i ntsc.mp4 -g scale=1280:720", "out.avi", "-c:v mjpeg"),
            ("-i ntsc.mp4 -g scale=1280:720", "out.avi", "-c:v libx264"),
            ("-i ntsc.mp4 -g scale=1280:720", "out.flv", ""),
            ("-i tagged.mkv -g null", "out.avi", "-q:v 1"),
            ("-i tagged.mkv -g null", "out.mov", "-c:v mjpeg"),
            ("-i sd.mp4 -g scale=1280:16", "out.mp4", "-qp 0"),
            ("-i sd.mp4 -g scale=1280:16,format=rgb24", "out.mov", "-c:v prores_ks"),
            ("-i sd.mp4 -g scale=1280:16:out_color_matrix=bt709", "out.tif", ""),
            ("-i photo.jpg -g scale=1280:16", "out.mp4", "-pix_fmt yuv420p"),
            ("-i photo.jpg -g scale=1280:16", "out.mov", "-c:v prores_ks"),
        ] {
            // pixjit reads the result, because it guesses a missing matrix as players do.
            shell.run_ok(&format!("pixjit run {arguments} -o {output} -- {options}"));
            shell.run_ok(&format!("pixjit run -i {output} -g format=rgb24,crop=1:1 -o pixel.raw"));
            println!("{arguments} -o {output} -- {options}");
            assert_near(&shell.read("pixel.raw"), &RED, 2.0);
        }
    }
}

#[test]
fn an_unsupported_matrix_is_never_converted_as_another() {
    let shell = Shell::new();
    shell.run_ok(&format!("ff {VIDEO} -t 0.1 -c:v libx264 -bsf:v h264_metadata=matrix_coefficients=8 in.ts"));
    shell.run_failing(1, "colour matrix ycgco", "pixjit run -i in.ts -g lutrgb=r=val -o out.mp4");
    shell.run_failing(1, "colour matrix ycgco", "pixjit run -i in.ts -g hflip -o out.png");
}

#[test]
fn hdr_metadata_is_kept_until_the_transfer_changes() {
    let parameters = "log-level=none:max-cll=900,400:colorprim=9:transfer=16:colormatrix=9:\
        master-display=G(13250,34500)B(7500,3000)R(34000,16000)WP(15635,16450)L(40000000,50)";
    for shell in Shell::for_each_ffmpeg() {
        shell.run_ok(&format!("ff {VIDEO} -t 0.1 -pix_fmt yuv420p10 -c:v libx265 -x265-params '{parameters}' sei.ts"));
        shell.run_ok("pixjit run -i sei.ts -g hflip -o header.mkv -- -c:v ffv1");
        shell.run_ok("pixjit run -i header.mkv -g 'split[a][b];[a]lutrgb[c];[b]tonemap[d]' -o hdr.mkv -o sdr.mkv");
        let probe = |file| shell.probe(file, "v", "stream_side_data=max_content,max_average,red_x,max_luminance");
        for file in ["header.mkv", "hdr.mkv"] {
            let mut values: Vec<_> = probe(file).split([',', ' ']).filter_map(parse_ratio).collect();
            values.sort_by(f64::total_cmp);
            assert_eq!(
                values.iter().map(|value| format!("{value:.2}")).collect::<Vec<_>>(),
                ["0.68", "400.00", "900.00", "4000.00"]
            );
            assert_eq!(shell.probe(file, "v", "stream=color_space,color_transfer"), "bt2020nc,smpte2084");
        }
        assert_eq!(probe("sdr.mkv"), "");
    }
}

/// Parses `4` or `17/25`.
fn parse_ratio(text: &str) -> Option<f64> {
    let (numerator, denominator) = text.split_once('/').unwrap_or((text, "1"));
    Some(numerator.parse::<f64>().ok()? / denominator.parse::<f64>().ok()?)
}

#[test]
fn every_pixel_format_reaches_the_encoder_unchanged() {
    // These have no fourcc, and are sent in a wider format.
    let widened = "gbrap14 yuv440p10 yuv440p12 p010 p016 nv16 p210 p216 ya16 x2rgb10 x2bgr10 rgbf32 rgbaf32 rgbaf16 \
        grayf16 gbrpf16 gbrapf16";
    let is_widened = |format: &PixelFormat| widened.split(' ').any(|name| format.name().starts_with(name));
    let formats: Vec<_> = PixelFormat::ALL.iter().filter(|format| !is_widened(format)).collect();
    for shell in Shell::for_each_ffmpeg() {
        shell.run_ok("clip 16x8 1 -pix_fmt rgba64be in.png");
        for batch in formats.chunks(12) {
            let chains: String = batch.iter().map(|format| format!("[0]format={format},split;")).collect();
            let outputs: String = batch.iter().map(|format| format!(" -o {format}.raw -o {format}.bin")).collect();
            shell.run_ok(&format!("pixjit run -i in.png -g '{chains}' {outputs} -- -f rawvideo"));
        }
        for format in &formats {
            assert_eq!(shell.read(&format!("{format}.bin")), shell.read(&format!("{format}.raw")), "{format}");
        }
    }
}

#[test]
fn floats_keep_values_above_one() {
    for shell in Shell::for_each_ffmpeg() {
        for (format, alpha_count) in [("gbrpf32le", 0), ("gbrapf32le", 4)] {
            let samples = [4f32.to_le_bytes().repeat(12), 1f32.to_le_bytes().repeat(alpha_count)].concat();
            shell.write("in.raw", &samples);
            shell.run_ok(&format!("pixjit run -i in.raw --raw {format}:2x2 -g null -o out.exr"));
            shell.run_ok("pixjit run -i out.exr -g null -o out.raw");
            assert_eq!(shell.read("out.raw"), samples, "{format}");
        }
    }
}

#[test]
fn a_frame_over_256_mib_is_written() {
    let shell = Shell::new();
    shell.run_ok("pixjit run -g color=red:s=8192x5464,format=gbrp16le --frames 1 -o out.bin -- -f rawvideo");
    assert_eq!(shell.path("out.bin").metadata().unwrap().len(), 8192 * 5464 * 6);
}

#[test]
fn frames_option_trims_the_audio() {
    for shell in Shell::for_each_ffmpeg() {
        for input in ["in.ts", "in.mkv"] {
            shell.run_ok(&format!("ff {VIDEO} -f lavfi -i sine=d=2:r=48000 -c:a ac3 {input}"));
            shell.run_ok(&format!("pixjit run -i {input} -g null --frames 10 -o out.mkv"));
            // An AC-3 packet lasts 32 ms, and ten frames last 400 ms.
            let packet_count = shell.probe("out.mkv", "a", "packet=pts").split(' ').count();
            assert!((12..=14).contains(&packet_count), "{input}: {packet_count} packets");
            assert_eq!(shell.probe("out.mkv", "v", "packet=pts").split(' ').count(), 10);
        }
        shell.run_ok("pixjit run -g color=s=16x16 -o infinite.mp4 -- -t 0.2");
        assert_eq!(shell.probe("infinite.mp4", "v", "stream=nb_frames"), "5");
    }
}

#[test]
fn notes_name_only_streams_that_the_container_cannot_hold() {
    for shell in Shell::for_each_ffmpeg() {
        shell.run_ok(&format!("ff {VIDEO} -f lavfi -i sine -t 0.4 -c:a flac in.mkv"));
        let run = "pixjit run -i in.mkv -g null -o";
        for (options, cause) in [("-crff 18", "crff"), ("-af no_such_filter", "no_such_filter")] {
            let message = shell.run_failing(1, cause, &format!("{run} out.mkv -- {options}"));
            assert!(!message.contains("note"), "{message}");
        }
        assert_eq!(shell.run_ok(&format!("{run} out.mkv -- -af volume=2 2>&1")), "");
        assert!(shell.run_ok(&format!("{run} out.ts 2>&1")).contains("re-encoded"));
        assert!(shell.run_ok(&format!("{run} out.h264 2>&1")).contains("omitted"));
        shell.run_failing(2, "`copy`", &format!("{run} out.mkv -- -c copy"));
        shell.run_failing(2, "-vf", &format!("{run} out.mkv -- -filter_complex '[0:v]null'"));
    }
}

#[test]
fn a_variable_frame_rate_is_kept_if_the_codec_allows() {
    for shell in Shell::for_each_ffmpeg() {
        let filters = "settb=1/1000,setpts='N*40+N*N'";
        shell.run_ok(&format!(
            "ff {VIDEO} -vf {filters} -frames:v 4 -fps_mode passthrough -enc_time_base 1/1000 in.mkv"
        ));
        shell.run_ok("pixjit run -i in.mkv -g null -o out.mp4");
        assert_eq!(shell.probe("out.mp4", "v", "frame=pts_time"), "0.000000 0.041000 0.084000 0.129000");
        shell.run_ok("pixjit run -i in.mkv -g null -o out.mkv -- -c:v mpeg2video");
        assert_eq!(shell.probe("out.mkv", "v", "packet=pts").split(' ').count(), 4);
    }
}

#[test]
fn xfade_crossfades_the_audio() {
    for shell in Shell::for_each_ffmpeg() {
        shell.run_ok(&format!(
            "ff {VIDEO} mute.mkv
            ff {VIDEO} -f lavfi -i aevalsrc=0.5:d=2 -c:a flac loud.mkv
            ff {VIDEO} -f lavfi -i aevalsrc=0.25:d=2 -c:a flac quiet.mkv"
        ));
        let chain = "[1v][v:0]xfade=duration=500ms:offset=0.5[x];[x][2]xfade=wipeleft:0.5:1.5";
        for (arguments, graph, expected) in [
            ("-i loud.mkv -i quiet.mkv", "xfade=fade:1:1", &[0.5, 0.5, 0.5, 0.375, 0.25, 0.25][..]),
            ("-i mute.mkv -i loud.mkv", "xfade=fade:1:1", &[0.0, 0.0, 0.25, 0.5, 0.5, 0.5]),
            ("-i mute.mkv -i loud.mkv -i quiet.mkv", chain, &[0.5, 0.5, 0.0, 0.25, 0.25, 0.25, 0.25]),
        ] {
            shell.run_ok(&format!("pixjit run {arguments} -g '{graph}' -o out.mkv -- -c:a flac"));
            let peaks = measure_peaks(&shell, "out.mkv");
            let is_near = peaks.iter().zip(expected).all(|(actual, expected)| (actual - expected).abs() < 0.04);
            assert!(peaks.len() == expected.len() && is_near, "{arguments}: {peaks:?}");
        }
        shell.run_ok("pixjit run -i loud.mkv -i loud.mkv -g xfade=fade:1:1 -o out.mkv --frames 63 -- -af volume=0.5");
        let peaks = measure_peaks(&shell, "out.mkv");
        assert!(peaks.len() == 5 && peaks[1..].iter().all(|peak| (peak - 0.25).abs() < 0.04), "{peaks:?}");
    }
}

#[test]
fn xfade_repeats_single_pictures_through_their_transitions() {
    let shell = Shell::new();
    shell.run_ok("for name in a.png b.png c.bmp; do clip 16x16 1 $name; done");
    for (arguments, frame_count) in [
        ("-i a.png -i b.png -g xfade=fade:1:2", "75"),
        ("-i a.png -i c.bmp -i b.png -g '[0][1]xfade=fade:0.2:0.4[x];[x][2]xfade=fade:0.2:1'", "30"),
    ] {
        shell.run_ok(&format!("pixjit run {arguments} -o out.mp4"));
        assert_eq!(shell.probe("out.mp4", "v", "stream=nb_frames"), frame_count, "{arguments}");
    }
}

#[test]
fn a_truncated_transport_stream_is_reported() {
    for shell in Shell::for_each_ffmpeg() {
        shell.run_ok(&format!("ff {VIDEO} -c:v libx264 in.ts"));
        assert_eq!(shell.run_ok("pixjit run -i in.ts -g null -o out.y4m 2>&1"), "");
        let complete = shell.read("in.ts");
        shell.write("in.ts", &complete[..complete.len() / 188 / 2 * 188 + 100]);
        assert!(shell.run_ok("pixjit run -i in.ts -g null -o out.y4m 2>&1").contains("in.ts is truncated"));
    }
}

#[test]
fn a_directory_name_is_not_a_pattern() {
    for shell in Shell::for_each_ffmpeg() {
        shell.run_ok("clip 16x16 2 in.mp4; mkdir 100%d");
        shell.run_ok("pixjit run -i in.mp4 -g split=3 -o 100%d/a.bmp -o 100%d/b%d.bmp -o 100%d/c.mp4");
        shell.run_ok("pixjit run -i 100%d/a.bmp -i 100%d/b%d.bmp -g hstack -o out.y4m");
        assert_eq!(shell.run_ok("ls -A 100%d"), "a.bmp\nb1.bmp\nb2.bmp\nc.mp4");
    }
}

/// A HEIF file whose picture is a grid of two 32x32 JPEG tiles.
fn encode_tiled_heif(tile: &[u8]) -> Vec<u8> {
    let encode_box = |kind: &str, body: &[&[u8]]| {
        [&(8 + body.concat().len() as u32).to_be_bytes(), kind.as_bytes(), &body.concat()].concat()
    };
    let grid = [0, 0, 0, 1, 0, 64, 0, 32];
    let start = [encode_box("ftyp", &[b"heic\0\0\0\0mif1heic"]), encode_box("mdat", &[&grid, tile])].concat();
    let location = |id: u8, offset: usize, size: usize| {
        [&[0, id, 0, 0, 0, 1][..], &(offset as u32).to_be_bytes(), &(size as u32).to_be_bytes()].concat()
    };
    let tile_offset = start.len() - tile.len();
    let locations =
        [location(1, tile_offset - 8, 8), location(2, tile_offset, tile.len()), location(3, tile_offset, tile.len())];
    let item = |id, kind: &[u8]| encode_box("infe", &[&[2, 0, 0, 0, 0, id, 0, 0], kind, &[0]]);
    let size = |width| encode_box("ispe", &[&[0, 0, 0, 0, 0, 0, 0, width, 0, 0, 0, 32]]);
    let associations = encode_box("ipma", &[&[0, 0, 0, 0, 0, 0, 0, 3, 0, 1, 1, 1, 0, 2, 1, 2, 0, 3, 1, 2]]);
    let children = [
        encode_box("hdlr", &[&[0; 8], b"pict", &[0; 13]]),
        encode_box("pitm", &[&[0, 0, 0, 0, 0, 1]]),
        encode_box("iloc", &[&[0, 0, 0, 0, 0x44, 0, 0, 3], &locations.concat()]),
        encode_box("iinf", &[&[0, 0, 0, 0, 0, 3], &item(1, b"grid"), &item(2, b"jpeg"), &item(3, b"jpeg")]),
        encode_box("iref", &[&[0; 4], &encode_box("dimg", &[&[0, 1, 0, 2, 0, 2, 0, 3]])]),
        encode_box("iprp", &[&encode_box("ipco", &[&size(64), &size(32)]), &associations]),
    ];
    [start, encode_box("meta", &[&[0; 4], &children.concat()])].concat()
}

#[test]
fn a_tiled_picture_is_read_completely_or_rejected() {
    for shell in Shell::for_each_ffmpeg() {
        shell.run_ok("clip 32x32 1 tile.jpg");
        shell.write("in.heic", encode_tiled_heif(&shell.read("tile.jpg")));
        let run = "pixjit run -i in.heic -g null -o out.y4m";
        if shell.ffmpeg_directory.is_some() || shell.run_script("ff -i in.heic -f null -").status.success() {
            shell.run_ok(run);
            assert_eq!(shell.probe("out.y4m", "v", "stream=width,height"), "64,32");
        } else {
            shell.run_failing(1, "in.heic", run);
        }
    }
}
