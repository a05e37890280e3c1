//! Files that go through ffmpeg.

use crate::{Shell, assert_near};

const PICTURE: &str = "-f lavfi -i testsrc=s=64x48:d=1";
const TONE: &str = "-f lavfi -i sine=d=1";

fn probe_timestamps(shell: &Shell, file: &str, stream: &str) -> Vec<f64> {
    let mut probe_timestamps: Vec<f64> =
        shell.probe(file, stream, "packet=pts_time").split(' ').map(|time| time.parse().unwrap()).collect();
    probe_timestamps.sort_by(f64::total_cmp);
    probe_timestamps
}

#[test]
fn pixels_pass_exactly_in_every_family_of_format() {
    let shell = Shell::new();
    for format in ["yuv420p", "yuv422p10le", "yuva444p", "gray16le", "gbrp12le", "bgr0"] {
        shell.run_ok(&format!("clip 33x17 3 -pix_fmt {format} -c:v ffv1 in.mkv"));
        shell.run_ok("pixjit run -i in.mkv -g vflip,vflip -o out.nut -- -c:v rawvideo");
        let common = format.replace("bgr0", "rgb24");
        assert_near(&shell.decode_frames("out.nut", &common), &shell.decode_frames("in.mkv", &common), 0.0);
    }
}

#[test]
fn colour_tags_aspect_and_audio_are_kept() {
    let shell = Shell::new();
    let tags =
        "setsar=4/3,format=yuv420p10,setparams=range=pc:colorspace=bt2020nc:color_primaries=bt2020:color_trc=smpte2084";
    let encoder_tags = "-color_range pc -colorspace bt2020nc -color_primaries bt2020 -color_trc smpte2084";
    shell.run_ok(&format!(
        "ff {PICTURE} {TONE} {TONE} -map 0 -map 1 -map 2 -vf {tags} {encoder_tags} -metadata title=Tone in.mp4"
    ));
    shell.run_ok("pixjit run -i in.mp4 -g hflip -o out.mp4");
    let entries = "stream=pix_fmt,sample_aspect_ratio,color_range,color_space,color_transfer,color_primaries,r_frame_rate,duration,nb_frames";
    assert_eq!(shell.probe("out.mp4", "v", entries), "4:3,yuv420p10le,pc,bt2020nc,smpte2084,bt2020,25/1,1.000000,25");
    assert_eq!(shell.probe("out.mp4", "v", "format_tags=title"), "Tone");
    let audio = |file| shell.run_ok(&format!("ff -i {file} -map 0:a -c copy -f streamhash -"));
    assert_eq!(audio("out.mp4"), audio("in.mp4"));
}

#[test]
fn a_variable_frame_rate_keeps_its_timestamps() {
    let shell = Shell::new();
    shell.run_ok(&format!("ff {PICTURE} {TONE} -vf \"select='lt(n,4)+not(mod(n,5))'\" -fps_mode passthrough in.mp4"));
    shell.run_ok("pixjit run -i in.mp4 -g \"split[a][b];[a]null[c];[b]crop=1:1,format=gray,geq=T*100+0.5[d]\" -o out.mp4 -o times.raw");
    assert_eq!(probe_timestamps(&shell, "out.mp4", "v"), [0.0, 0.04, 0.08, 0.12, 0.2, 0.4, 0.6, 0.8]);
    assert_eq!(shell.read("times.raw"), [0, 4, 8, 12, 20, 40, 60, 80]);
}

#[test]
fn streams_with_different_start_times_stay_in_sync() {
    let shell = Shell::new();
    for (file, sources) in [
        ("late-video.mkv", format!("-itsoffset 0.4 {PICTURE} {TONE} -c:a mp2")),
        ("late-audio.mkv", format!("{PICTURE} -itsoffset 0.4 {TONE} -c:a mp2")),
        ("broadcast.ts", format!("-itsoffset 0.4 {PICTURE} {TONE}")),
    ] {
        shell.run_ok(&format!("ff {sources} -fps_mode passthrough {file}; pixjit run -i {file} -g negate -o out.mkv"));
        shell.run_ok(&format!("ff -i {file} -vf negate -c:a copy expected.mkv"));
        let video_delay = |file| probe_timestamps(&shell, file, "v")[0] - probe_timestamps(&shell, file, "a")[0];
        let [original, expected, actual] = [file, "expected.mkv", "out.mkv"].map(video_delay);
        assert!(original.abs() > 0.3 && (actual - expected).abs() < 0.002, "{file}: {actual}, expected {expected}");
        // FFmpeg rounds the video's start to a whole frame of 40 ms.
        assert!((actual - original).abs() <= 0.02, "{file}: {actual}, originally {original}");
        assert_eq!(probe_timestamps(&shell, "out.mkv", "v").len(), 25);
    }
}

#[test]
fn codecs_that_need_a_constant_rate_get_one() {
    let shell = Shell::new();
    shell.run_ok(&format!("ff {PICTURE} {TONE} -video_track_timescale 90000 in.mp4"));
    shell.run_ok("pixjit run -i in.mp4 -g split -o out.ts -o out.avi");
    assert_eq!(
        [probe_timestamps(&shell, "out.ts", "v").len(), probe_timestamps(&shell, "out.avi", "v").len()],
        [25, 25]
    );
}

#[test]
fn rotation_is_applied_once() {
    let shell = Shell::new();
    shell.run_ok(&format!("ff {PICTURE} -pix_fmt yuv420p flat.mp4"));
    shell.run_ok(
        "ff -display_rotation 90 -i flat.mp4 -c copy in.mp4 || ff -i flat.mp4 -c copy -metadata:s:v rotate=90 in.mp4",
    );
    shell.run_ok("pixjit run -i in.mp4 -g null -o out.mp4 -- -qp 0");
    assert_eq!(shell.probe("out.mp4", "v", "stream=width,height"), "48,64");
    assert_near(&shell.decode_frames("out.mp4", "yuv420p"), &shell.decode_frames("in.mp4", "yuv420p"), 0.0);
}

#[test]
fn audio_is_trimmed_reencoded_or_omitted_as_the_output_requires() {
    let shell = Shell::new();
    shell.run_ok(&format!("ff {PICTURE} {TONE} -pix_fmt yuv420p in.mp4"));
    shell.run_ok("pixjit run -i in.mp4 -g split=3 --frames 10 -o out.mp4 -o out.webm -o out.gif");
    assert!((0.35..0.45).contains(probe_timestamps(&shell, "out.mp4", "a").last().unwrap()));
    assert_eq!(shell.probe("out.webm", "a", "stream=codec_name"), "opus");
    assert_eq!(probe_timestamps(&shell, "out.gif", "v").len(), 10);
}

#[test]
fn rgb_is_converted_to_tagged_yuv420p() {
    let shell = Shell::new();
    shell.run_ok("pixjit run -g color=red:s=1280x16:d=0.04,format=rgb24 -o out.mp4");
    assert_eq!(shell.probe("out.mp4", "v", "stream=pix_fmt,color_space"), "yuv420p,bt709");
    assert_near(&shell.decode_frames("out.mp4", "rgb24"), &[255, 0, 0].repeat(1280 * 16), 2.0);
}

#[test]
fn any_file_name_works() {
    let shell = Shell::new();
    shell.run_ok(&format!("ff {PICTURE} {TONE} -frames:v 2 in.mp4"));
    for name in ["a b", "pipe:1", "-y", "映像 é", "it'\"'\"'s|[x],%"] {
        shell.run_ok(&format!("cp in.mp4 './{name}.MP4'; pixjit run -i '{name}.MP4' -g null -o '{name}-out.mp4'"));
        assert_eq!(shell.probe(&format!("'./{name}-out.mp4'"), "v", "stream=nb_frames"), "2");
    }
}

#[test]
fn an_ffmpeg_error_preserves_the_existing_file() {
    let shell = Shell::with_clip();
    shell.run_ok(&format!(
        "ff {PICTURE} {TONE} -movflags faststart in.mp4; ff {TONE} tone.m4a; echo text > text.mp4; printf old > out.mp4"
    ));
    let complete = shell.read("in.mp4");
    shell.write("cut.mp4", &complete[..complete.len() * 3 / 4]);
    let before = shell.list_files();
    shell.run_failing(1, "truncated", "pixjit run -i cut.mp4 -g null -o out.mp4");
    shell.run_failing(1, "no video", "pixjit run -i tone.m4a -g null -o out.mp4");
    shell.run_failing(1, "text.mp4", "pixjit run -i text.mp4 -g null -o out.mp4");
    shell.run_failing(1, "no-such-codec", "pixjit run -i in.mp4 -g null -o out.mp4 -- -c:v no-such-codec");
    shell.run_failing(1, "out.unheard-of", "pixjit run -i in.y4m -g null -o out.unheard-of");
    shell.run_failing(1, "install FFmpeg", "PATH=${PATH%%:*} pixjit run -i in.y4m -g null -o out.mp4");
    assert_eq!((shell.list_files(), shell.read("out.mp4")), (before, b"old".into()));
}

#[test]
fn stereoscopic_and_spherical_side_data_are_kept() {
    let encode_box = |kind: &str, body: &[u8]| [&(8 + body.len() as u32).to_be_bytes(), kind.as_bytes(), body].concat();
    let pose = encode_box("prhd", &[0, 90 << 16, -10 << 16, 0].map(i32::to_be_bytes).concat());
    let projection = encode_box("proj", &[pose, encode_box("equi", &[0; 20])].concat());
    let spherical = encode_box("sv3d", &[encode_box("svhd", &[0; 5]), projection].concat());
    let boxes = [encode_box("st3d", &[0, 0, 0, 0, 1]), spherical].concat();
    for shell in Shell::for_each_ffmpeg() {
        shell.run_ok("clip 32x32 2 -pix_fmt yuv420p in.mp4");
        let mut file = shell.read("in.mp4");
        let find_box = |file: &[u8], kind: &str| file.windows(4).rposition(|name| name == kind.as_bytes()).unwrap() - 4;
        for parent in ["moov", "trak", "mdia", "minf", "stbl", "stsd", "avc1"] {
            let offset = find_box(&file, parent);
            let size = file[offset..].first_chunk_mut().unwrap();
            *size = (u32::from_be_bytes(*size) + boxes.len() as u32).to_be_bytes();
        }
        let offset = find_box(&file, "avcC");
        shell.write("in.mp4", [&file[..offset], &boxes, &file[offset..]].concat());
        shell.run_ok("pixjit run -i in.mp4 -g negate -o out.mkv");
        let probe = |file| shell.probe(file, "v", "stream_side_data=type,projection,yaw,pitch");
        assert!(probe("in.mp4").contains("bottom") && probe("in.mp4").contains("equirectangular,90,-10"));
        assert_eq!(probe("out.mkv"), probe("in.mp4"));
    }
}
