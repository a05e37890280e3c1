//! ICC profiles, cICP and gAMA in PNG and JPEG.

use std::io::Cursor;

use img_parts::{DynImage, ImageICC};
use moxcms::{ColorProfile, DataColorSpace, LutStore};

use crate::{Shell, assert_near};

const ORANGE: [u8; 3] = [200, 100, 50];
/// `ORANGE` in Display P3 and in Adobe RGB, converted to sRGB.
const P3_ORANGE: [u8; 3] = [215, 93, 31];
const ADOBE_ORANGE: [u8; 3] = [227, 100, 42];

/// A profile without code points, as cameras write it.
fn encode_profile(mut profile: ColorProfile) -> Vec<u8> {
    profile.cicp = None;
    profile.encode().unwrap()
}

impl Shell {
    /// Writes a 16x16 PNG of one grey or RGB `pixel`, with extra chunks.
    pub fn write_png(&self, name: &str, pixel: &[u8], chunks: &[(&[u8; 4], &[u8])]) {
        let mut file = Vec::new();
        let mut encoder = png::Encoder::new(&mut file, 16, 16);
        encoder.set_color(if pixel.len() == 1 { png::ColorType::Grayscale } else { png::ColorType::Rgb });
        let mut writer = encoder.write_header().unwrap();
        for (name, data) in chunks {
            writer.write_chunk(png::chunk::ChunkType(**name), data).unwrap();
        }
        writer.write_image_data(&pixel.repeat(256)).unwrap();
        writer.finish().unwrap();
        self.write(name, file);
    }

    /// Writes a PNG, JPEG or WebP of one `pixel`, with an ICC profile.
    fn write_with_profile(&self, name: &str, pixel: &[u8], profile: &[u8]) {
        self.write_png("plain.png", pixel, &[]);
        self.run_ok(&format!("ff -i plain.png -q:v 1 -lossless 1 -update 1 {name}"));
        let mut image = DynImage::from_bytes(self.read(name).into()).unwrap().unwrap();
        image.set_icc_profile(Some(profile.to_vec().into()));
        self.write(name, image.encoder().bytes());
    }

    fn read_profile(&self, name: &str) -> Option<Vec<u8>> {
        DynImage::from_bytes(self.read(name).into()).unwrap().unwrap().icc_profile().map(Vec::from)
    }

    pub fn read_png_info(&self, name: &str) -> png::Info<'static> {
        png::Decoder::new(Cursor::new(self.read(name))).read_info().unwrap().info().clone()
    }

    /// The primaries and transfer in a PNG's cICP chunk.
    fn read_code_points(&self, name: &str) -> Option<[u8; 2]> {
        let cicp = self.read_png_info(name).coding_independent_code_points?;
        assert!(cicp.is_video_full_range_image);
        Some([cicp.color_primaries, cicp.transfer_function])
    }

    /// Asserts that every pixel's stored value is near `expected`.
    #[track_caller]
    fn assert_pixels(&self, name: &str, expected: [u8; 3], tolerance: f64) {
        let actual = self.decode_frames(name, "rgb24");
        assert_near(&actual, &expected.repeat(actual.len() / 3), tolerance);
    }
}

#[test]
fn a_profile_is_kept_in_pictures_and_applied_for_other_outputs() {
    let shell = Shell::new();
    for (input, profile, srgb_pixel) in [
        ("in.png", ColorProfile::new_display_p3(), P3_ORANGE),
        ("in.jpg", ColorProfile::new_display_p3(), P3_ORANGE),
        ("in.jpg", ColorProfile::new_adobe_rgb(), ADOBE_ORANGE),
    ] {
        let profile = encode_profile(profile);
        shell.write_with_profile(input, &ORANGE, &profile);
        shell.run_ok(&format!("pixjit run -i {input} -g scale=8:8,split -o out.png -o out.jpg"));
        for output in ["out.png", "out.jpg"] {
            assert_eq!(shell.read_profile(output).as_ref(), Some(&profile), "{input} to {output}");
            shell.assert_pixels(output, ORANGE, 1.0);
        }
        shell.run_ok(&format!("pixjit run -i {input} -g scale=8:8,split -o out.y4m -o out.bmp"));
        shell.assert_pixels("out.y4m", srgb_pixel, 2.0);
        shell.assert_pixels("out.bmp", srgb_pixel, 2.0);
    }
}

#[test]
fn the_profile_of_a_picture_that_ffmpeg_decodes_is_kept_or_applied() {
    let profile = encode_profile(ColorProfile::new_display_p3());
    for shell in Shell::for_each_ffmpeg() {
        shell.write_with_profile("in.webp", &ORANGE, &profile);
        shell.run_ok("pixjit run -i in.webp -g null -o out.png; pixjit run -i in.webp -g null -o out.bmp");
        assert_eq!(shell.read_profile("out.png").as_ref(), Some(&profile));
        shell.assert_pixels("out.png", ORANGE, 0.0);
        shell.assert_pixels("out.bmp", P3_ORANGE, 0.5);
    }
}

#[test]
fn a_graph_converts_from_the_profile_and_replaces_it() {
    let shell = Shell::new();
    for (profile, expected) in
        [(ColorProfile::new_display_p3(), P3_ORANGE), (ColorProfile::new_adobe_rgb(), ADOBE_ORANGE)]
    {
        shell.write_with_profile("in.png", &ORANGE, &encode_profile(profile));
        shell.run_ok("pixjit run -i in.png -g scale=out_primaries=bt709:out_transfer=srgb -o out.png");
        shell.assert_pixels("out.png", expected, 0.5);
        assert_eq!(shell.read_profile("out.png"), None);
    }
    shell.write_png("srgb.png", &P3_ORANGE, &[]);
    shell.run_ok("pixjit run -i srgb.png -g scale=out_primaries=smpte432,split -o p3.png -o p3.jpg");
    assert_eq!(shell.read_code_points("p3.png"), Some([12, 13]));
    shell.assert_pixels("p3.jpg", ORANGE, 1.0);
    // The profile's creation date is fixed, so that outputs are reproducible.
    let profile = ColorProfile::new_from_slice(&shell.read_profile("p3.jpg").unwrap()).unwrap();
    assert_eq!(profile.creation_date_time.year, 2000);
    shell.run_ok("pixjit run -i p3.jpg -g null -o out.bmp");
    shell.assert_pixels("out.bmp", P3_ORANGE, 2.0);
}

#[test]
fn other_pictures_are_converted_to_the_profile_of_the_first() {
    let shell = Shell::new();
    let profile = encode_profile(ColorProfile::new_display_p3());
    shell.write_with_profile("f1.png", &ORANGE, &profile);
    shell.write_png("f2.png", &P3_ORANGE, &[]);
    shell.run_ok("pixjit run -i f1.png -i f2.png -g hstack -o both.png; pixjit run -i f%d.png -g null -o out%d.png");
    for output in ["both.png", "out2.png"] {
        assert_eq!(shell.read_profile(output).as_ref(), Some(&profile));
        shell.assert_pixels(output, ORANGE, 0.5);
    }
    shell.run_ok("pixjit run -i f2.png -i f1.png -g hstack -o both.png");
    shell.assert_pixels("both.png", P3_ORANGE, 0.5);
}

#[test]
fn a_profile_matches_the_colour_type_of_the_output() {
    let shell = Shell::new();
    let profile = encode_profile(ColorProfile::new_gray_with_gamma(1.0));
    shell.write_with_profile("grey.png", &[55], &profile);
    shell.write_with_profile("adobe.png", &ORANGE, &encode_profile(ColorProfile::new_adobe_rgb()));
    shell.run_ok(
        "pixjit run -i grey.png -g null -o grey.jpg; pixjit run -i grey.png -g format=rgb24 -o rgb.png
         pixjit run -i rgb.png -g null -o out.bmp; pixjit run -i adobe.png -g format=gray -o out.png",
    );
    assert_eq!(shell.read_profile("grey.jpg"), Some(profile));
    shell.assert_pixels("out.bmp", [128; 3], 0.5);
    let profile = ColorProfile::new_from_slice(&shell.read_profile("out.png").unwrap()).unwrap();
    assert_eq!(profile.color_space, DataColorSpace::Gray);
}

#[test]
fn a_cmyk_profile_is_applied() {
    // A press whose only visible ink is cyan, which prints neutral: L* falls linearly from 100 to 0.
    let get_lab = |index: u8| [if index < 8 { 0xff00 } else { 0 }, 0x8000, 0x8000];
    let identity = |channel_count: usize| LutStore::Store16([0, u16::MAX].repeat(channel_count));
    let mut profile = ColorProfile::default();
    profile.profile_class = moxcms::ProfileClass::OutputDevice;
    profile.color_space = DataColorSpace::Cmyk;
    profile.pcs = DataColorSpace::Lab;
    profile.lut_a_to_b_perceptual = Some(moxcms::LutWarehouse::Lut(moxcms::LutDataType {
        num_input_channels: 4,
        num_output_channels: 3,
        num_clut_grid_points: 2,
        matrix: moxcms::Matrix3d::IDENTITY,
        num_input_table_entries: 2,
        num_output_table_entries: 2,
        input_table: identity(4),
        clut_table: LutStore::Store16((0..16).flat_map(get_lab).collect()),
        output_table: identity(3),
        lut_type: moxcms::LutType::Lut16,
    }));
    let shell = Shell::new();
    for colour_type in [jpeg_encoder::ColorType::Cmyk, jpeg_encoder::ColorType::CmykAsYcck] {
        let mut encoder = jpeg_encoder::Encoder::new_file(shell.path("in.jpg"), 100).unwrap();
        encoder.add_icc_profile(&profile.encode().unwrap()).unwrap();
        encoder.encode(&[64, 200, 0, 30].repeat(64), 8, 8, colour_type).unwrap();
        shell.run_ok("pixjit run -i in.jpg -g null -o out.png");
        // L* = 75 is 184 in sRGB.
        shell.assert_pixels("out.png", [184; 3], 1.5);
        assert_eq!(shell.read_profile("out.png"), None);
    }
}

#[test]
fn gamma_is_kept_or_applied() {
    let shell = Shell::new();
    // Only the first differs from sRGB. The last is FFmpeg's mark for BT.709 video.
    for (gamma, expected) in [(100_000u32, 128), (45_455, 55), (50_994, 55)] {
        shell.write_png("in.png", &[55; 3], &[(b"gAMA", &gamma.to_be_bytes())]);
        shell.run_ok("pixjit run -i in.png -g hflip -o out.png; pixjit run -i in.png -g hflip -o out.bmp");
        assert_eq!(shell.read_png_info("out.png").gama_chunk, Some(png::ScaledFloat::from_scaled(gamma)));
        shell.assert_pixels("out.png", [55; 3], 0.0);
        shell.assert_pixels("out.bmp", [expected; 3], 0.0);
    }
}

#[test]
fn video_tags_round_trip_through_pictures() {
    let shell = Shell::new();
    for (primaries, transfer, code_points) in [
        ("bt2020", "smpte2084", [9, 16]),
        ("bt2020", "arib-std-b67", [9, 18]),
        ("bt709", "bt709", [1, 1]),
        ("smpte428", "log100", [10, 9]),
    ] {
        shell.write_png("plain.png", &ORANGE, &[]);
        shell.run_ok(&format!(
            "ff -i plain.png -vf setparams=color_primaries={primaries}:color_trc={transfer} -c:v ffv1 in.mkv
             pixjit run -i in.mkv -g split -o out.png -o out.jpg"
        ));
        assert_eq!(shell.read_code_points("out.png"), Some(code_points));
        for picture in ["out.png", "out.jpg"] {
            shell.run_ok(&format!("pixjit run -i {picture} -g null -o out.mkv -- -c:v ffv1"));
            let tags = shell.probe("out.mkv", "v", "stream=color_transfer,color_primaries");
            assert_eq!(tags, format!("{transfer},{primaries}"));
            shell.assert_pixels("out.mkv", ORANGE, 1.0);
        }
    }
}

#[test]
fn unknown_and_missing_descriptions_pass_through() {
    let shell = Shell::new();
    shell.write_png("log.png", &ORANGE, &[(b"cICP", &[22, 9, 0, 1])]);
    shell.write_png("plain.png", &ORANGE, &[]);
    shell.run_ok("pixjit run -i log.png -g scale=8:8 -o a.png; pixjit run -i plain.png -g split -o b.png -o b.jpg");
    assert_eq!(shell.read_code_points("a.png"), Some([22, 9]));
    shell.assert_pixels("a.png", ORANGE, 0.0);
    let info = shell.read_png_info("b.png");
    assert!(info.srgb.is_none() && info.gama_chunk.is_none() && info.coding_independent_code_points.is_none());
    assert_eq!(shell.read_profile("b.jpg"), None);
}

#[test]
fn a_limited_range_png_is_expanded() {
    let shell = Shell::new();
    shell.write_png("in.png", &[16, 126, 235], &[(b"cICP", &[1, 1, 0, 0])]);
    shell.run_ok("pixjit run -i in.png -g null -o out.png");
    assert_eq!(shell.read_code_points("out.png"), Some([1, 1]));
    shell.assert_pixels("out.png", [0, 128, 255], 0.0);
}

#[test]
fn a_tone_mapped_picture_states_its_transfer() {
    let shell = Shell::new();
    shell.write_png("in.png", &[32; 3], &[]);
    shell.run_ok("pixjit run -i in.png -g tonemap=curve=x -o same.png");
    shell.assert_pixels("same.png", [32; 3], 0.0);
    shell.run_ok("pixjit run -i in.png -g tonemap=curve=x:out_transfer=bt709,split -o out.png -o out.jpg");
    for picture in ["out.png", "out.jpg"] {
        shell.run_ok(&format!("pixjit run -i {picture} -g scale=out_transfer=srgb -o srgb.png"));
        shell.assert_pixels("srgb.png", [32; 3], 0.0);
    }
}

#[test]
fn only_options_that_are_set_affect_the_conversion_to_srgb() {
    let shell = Shell::new();
    shell.write_with_profile("in.png", &ORANGE, &encode_profile(ColorProfile::new_display_p3()));
    for (graph, expected) in [
        ("null[in_primaries];[in_primaries]null@tonemap", P3_ORANGE),
        ("scale=in_transfer=auto", P3_ORANGE),
        ("setparams=auto:auto:bt709", ORANGE),
    ] {
        shell.run_ok(&format!("pixjit run -i in.png -g '{graph}' -o out.bmp"));
        shell.assert_pixels("out.bmp", expected, 1.0);
    }
}
