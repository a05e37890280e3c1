//! PNG and JPEG in and out.

use jpeg_encoder::SamplingFactor::{F_1_1, F_2_2};

use crate::{Shell, assert_near};

const EXIF_ROTATE_90: &[u8] =
    b"\xff\xe1\0\x22Exif\0\0MM\0\x2a\0\0\0\x08\0\x01\x01\x12\0\x03\0\0\0\x01\0\x06\0\0\0\0\0\0";

#[test]
fn every_png_format_round_trips() {
    let shell = Shell::new();
    for (format, common) in [
        ("pal8", "rgba"),
        ("monob", "gray"),
        ("gray", "gray"),
        ("gray16be", "gray16le"),
        ("ya8", "rgba"),
        ("ya16be", "ya16be"),
        ("rgb24 -flags +ildct", "rgb24"),
        ("rgb48be", "rgb48le"),
        ("rgba", "rgba"),
        ("rgba64be", "rgba64le"),
    ] {
        shell.run_ok(&format!("clip 13x9 1 -pix_fmt {format} in.png; pixjit run -i in.png -g null -o out.PNG"));
        let tolerance = if format == "ya16be" { 1.0 } else { 0.0 };
        let common = common.replace("ya16be", "rgba");
        assert_near(&shell.decode_frames("out.PNG", &common), &shell.decode_frames("in.png", &common), tolerance);
    }
}

#[test]
fn jpeg_samples_and_colours_match_ffmpeg() {
    let shell = Shell::new();
    shell.run_ok("clip 64x48 1 -q:v 2 -pix_fmt yuvj444p in.jpg");
    shell.run_ok("pixjit run -i in.jpg -g split=3 -o out.raw -o out.png -o out.jpeg");
    assert_near(&shell.read("out.raw"), &shell.decode_frames("in.jpg", "yuvj444p"), 0.5);
    let colours = shell.decode_frames("in.jpg", "rgb24");
    assert_near(&shell.decode_frames("out.png", "rgb24"), &colours, 1.0);
    assert_near(&shell.decode_frames("out.jpeg", "rgb24"), &colours, 4.0);
}

#[test]
fn jpeg_exif_orientation_is_applied() {
    let shell = Shell::new();
    shell.run_ok("clip 32x16 1 -pix_fmt yuvj420p plain.jpg");
    let plain = shell.read("plain.jpg");
    shell.write("rotated.JPG", [&plain[..2], EXIF_ROTATE_90, &plain[2..]].concat());
    shell.run_ok("pixjit run -i rotated.JPG -g null -o a.raw; pixjit run -i plain.jpg -g transpose=clock -o b.raw; cmp a.raw b.raw");
}

#[test]
fn format_is_detected_from_content_and_truncation_is_an_error() {
    let shell = Shell::new();
    shell.run_ok(
        "clip 64x48 1 in.png; clip 64x48 1 in.jpg; cp in.png png.jpg; pixjit run -i png.jpg -g null -o out.png",
    );
    assert_eq!(shell.decode_frames("out.png", "rgb24"), shell.decode_frames("in.png", "rgb24"));
    for extension in ["png", "jpg"] {
        let complete = shell.read(&format!("in.{extension}"));
        shell.write(&format!("truncated.{extension}"), &complete[..complete.len() * 2 / 3]);
        shell.run_failing(1, "truncated.", &format!("pixjit run -i truncated.{extension} -g null -o out.png"));
    }
    shell.run_failing(1, "neither PNG nor JPEG", "echo text > text.png; pixjit run -i text.png -g null -o out.png");
}

#[test]
fn video_round_trips_through_a_picture_sequence() {
    let shell = Shell::with_clip();
    shell.run_ok("pixjit run -i in.y4m -g null -o f%02d.png; pixjit run -i f%02d.png --rate 10 -g null -o out.y4m");
    assert_eq!(shell.list_files(), ["f01.png", "f02.png", "f03.png", "f04.png", "f05.png", "in.y4m", "out.y4m"]);
    assert_eq!(shell.probe("out.y4m", "v", "stream=r_frame_rate"), "10/1");
    assert_near(&shell.decode_frames("out.y4m", "gray"), &shell.decode_frames("in.y4m", "gray"), 3.0);
    shell.run_failing(1, "overwrite an input", "pixjit run -i f%02d.png -g negate -o ./f%02d.png");
    shell.run_failing(
        1,
        "f03.png: the file is neither",
        "echo text > f03.png; pixjit run -i f%02d.png -g null -o out.y4m",
    );
    shell.run_failing(1, "f03.png is missing", "rm f03.png; pixjit run -i f%02d.png -g null -o out.y4m");
}

#[test]
fn a_single_picture_output_does_not_truncate_other_outputs() {
    let shell = Shell::with_clip();
    let message = shell.run_ok("pixjit run -i in.y4m -g split -o first.png -o all.y4m 2>&1");
    assert!(message.contains("first frame"), "{message}");
    shell.run_ok("pixjit run -i in.y4m -g null -o f%d.png; cmp f1.png first.png");
    assert_eq!(shell.decode_frames("all.y4m", "yuv420p"), shell.decode_frames("in.y4m", "yuv420p"));
}

#[test]
fn jpeg_keeps_its_subsampling_and_range() {
    let shell = Shell::new();
    for (format, stored) in [
        ("yuvj420p", "yuvj420p"),
        ("yuvj422p", "yuvj422p"),
        ("yuv420p -color_range tv", "yuvj420p"),
        ("yuv444p -color_range tv", "yuvj444p"),
    ] {
        shell.run_ok(&format!("clip 63x47 1 -q:v 2 -pix_fmt {format} in.jpg; ff -i in.jpg -f rawvideo expected"));
        shell.run_ok("pixjit run -i in.jpg -g split=3 -o out.raw -o out.png -o out.jpg");
        assert_near(&shell.read("out.raw"), &shell.read("expected"), 0.5);
        assert_eq!(shell.probe("out.jpg", "v", "stream=pix_fmt"), stored);
        let luma = shell.decode_frames("in.jpg", "gray");
        assert_near(&shell.decode_frames("out.jpg", "gray"), &luma, 2.0);
        assert_near(&shell.decode_frames("out.png", "gray"), &luma, 3.0);
    }
}

#[test]
fn jpeg_orientation_transposes_the_subsampling() {
    let shell = Shell::new();
    for (size, expected) in [("32x16", "yuvj440p"), ("31x16", "yuvj444p")] {
        shell.run_ok(&format!("clip {size} 1 -q:v 2 -pix_fmt yuvj422p plain.jpg; ff -i plain.jpg -vf format=gray,transpose=clock expected.png"));
        let plain = shell.read("plain.jpg");
        shell.write("in.jpg", [&plain[..2], EXIF_ROTATE_90, &plain[2..]].concat());
        shell.run_ok("pixjit run -i in.jpg -g null -o out.jpg");
        assert_eq!(shell.probe("out.jpg", "v", "stream=pix_fmt"), expected);
        assert_near(&shell.decode_frames("out.jpg", "gray"), &shell.decode_frames("expected.png", "gray"), 2.0);
    }
}

#[test]
fn jpeg_padding_and_a_missing_end_marker_are_accepted_but_truncation_is_not() {
    let shell = Shell::new();
    let pixels: Vec<u8> = (0..64 * 48 * 3u32).map(|index| (index * index / 64) as u8).collect();
    for (sampling, is_progressive) in [(F_1_1, false), (F_2_2, false), (F_1_1, true), (F_2_2, true)] {
        let mut file = Vec::new();
        let mut encoder = jpeg_encoder::Encoder::new(&mut file, 90);
        encoder.set_sampling_factor(sampling);
        encoder.set_progressive(is_progressive);
        encoder.encode(&pixels, 64, 48, jpeg_encoder::ColorType::Rgb).unwrap();
        shell.write("in.jpg", &file);
        shell.run_ok("pixjit run -i in.jpg -g null -o expected.raw");
        let (headers, tables) = file.split_at(file.windows(2).position(|marker| marker == b"\xff\xdb").unwrap());
        let (body, end_marker) = file.split_at(file.len() - 2);
        let variants = [
            [headers, &[0; 9], tables].concat(),
            [headers, &[0xff; 9], tables].concat(),
            [body, &[0; 9], end_marker].concat(),
            [&file[..], b"trailer"].concat(),
            body.into(),
        ];
        for (index, variant) in variants.iter().enumerate() {
            shell.write(&format!("f{index}.jpg"), variant);
        }
        shell.run_ok("pixjit run -i f%d.jpg -g null -o out.raw");
        assert!(shell.read("out.raw") == shell.read("expected.raw").repeat(variants.len()));
        shell.write("in.jpg", &file[..file.len() - 100]);
        shell.run_failing(1, "truncated", "pixjit run -i in.jpg -g null -o out.raw");
    }
}

#[test]
fn twelve_bit_and_lossless_jpeg_are_read_through_ffmpeg() {
    let shell = Shell::new();
    // One 8x8 grey block. Each Huffman table has a single code, and the DC coefficient is 8 * 100.
    let huffman_table = |class: u8, symbol: u8| [&b"\xff\xc4\0\x14"[..], &[class, 1], &[0; 15], &[symbol]].concat();
    let segments: [&[u8]; 6] = [
        b"\xff\xd8\xff\xdb\0\x43\0",
        &[1; 64],
        b"\xff\xc1\0\x0b\x0c\0\x08\0\x08\x01\x01\x11\0",
        &huffman_table(0x00, 10),
        &huffman_table(0x10, 0),
        b"\xff\xda\0\x08\x01\x01\0\0\x3f\0\x64\x0f\xff\xd9",
    ];
    shell.write("in.jpg", segments.concat());
    shell.run_ok("pixjit run -i in.jpg -g null -o out.png");
    assert_eq!(shell.decode_frames("out.png", "gray16le"), ((2048 + 100u16) << 4).to_le_bytes().repeat(64));
    shell.run_failing(1, "a 12-bit JPEG needs FFmpeg", "PATH= $(which pixjit) run -i in.jpg -g null -o out.png");

    shell.run_ok("clip 16x8 1 -c:v ljpeg -pix_fmt bgr24 in.jpg; pixjit run -i in.jpg -g null -o out.png");
    assert_eq!(shell.decode_frames("out.png", "rgb24"), shell.decode_frames("in.jpg", "rgb24"));
}

#[test]
fn every_frame_of_an_animated_png_is_read() {
    let shell = Shell::new();
    for (format, decoded) in [("rgb24", "rgb24"), ("rgba64be", "rgba64le")] {
        shell.run_ok(&format!("clip 32x18:r=10 4 -pix_fmt {format} -f apng in.png"));
        shell.run_ok("pixjit run -i in.png -g split -o out.raw -o out.y4m");
        assert!(shell.read("out.raw") == shell.decode_frames("in.png", decoded));
        assert_eq!(shell.probe("out.y4m", "v", "stream=r_frame_rate"), "10/1");
        assert_eq!(shell.decode_frames("out.y4m", "gray").len(), 4 * 32 * 18);
    }
    let message = shell.run_ok("pixjit run -i in.png -g null -o out.png 2>&1");
    assert!(message.contains("first frame"), "{message}");
}

#[test]
fn a_sequence_of_mixed_formats_loses_nothing() {
    let shell = Shell::new();
    shell.run_ok(
        "clip 16x8 1 -pix_fmt gray f1.png; clip 16x8 1 -pix_fmt rgb24 f2.png
         ff -f lavfi -i color=red@0.5:s=16x8,format=rgba -frames:v 1 f3.png
         clip 16x8 1 -pix_fmt yuvj420p f1.jpg; clip 16x8 1 -pix_fmt yuvj444p f2.jpg
         pixjit run -i f%d.png -g null -o png.raw; pixjit run -i f%d.jpg -g null -o jpg.raw",
    );
    assert_eq!(
        shell.read("png.raw"),
        ["f1.png", "f2.png", "f3.png"].map(|file| shell.decode_frames(file, "rgba")).concat()
    );
    let frames = shell.read("jpg.raw");
    assert_near(&frames[..16 * 8], &shell.decode_frames("f1.jpg", "gray"), 0.5);
    assert_near(&frames[3 * 16 * 8..], &shell.decode_frames("f2.jpg", "yuvj444p"), 0.5);
}

#[test]
fn the_conversion_for_one_output_does_not_affect_another() {
    let shell = Shell::with_clip();
    shell.run_ok(
        "pixjit run -i in.y4m -g scale=16:10,split -o a.png -o a.raw; pixjit run -i in.y4m -g scale=16:10 -o b.raw",
    );
    assert_eq!(shell.read("a.raw"), shell.read("b.raw"));
}

#[test]
fn the_pixel_aspect_ratio_round_trips() {
    let shell = Shell::new();
    shell.run_ok(
        "clip 32x18 1 -vf setsar=32/27 -pix_fmt yuv420p in.y4m; pixjit run -i in.y4m -g null -o a.png
         pixjit run -i a.png -g null -o b.jpg; pixjit run -i b.jpg -g null -o c.y4m",
    );
    for file in ["a.png", "b.jpg", "c.y4m"] {
        assert_eq!(shell.probe(file, "v", "stream=sample_aspect_ratio"), "32:27");
    }
}
