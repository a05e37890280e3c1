//! `pixjit run -i IN -g G -o OUT -- OPTIONS` writes what `ffmpeg -i IN -vf G OPTIONS OUT` writes.

use crate::Shell;

/// Makes the inputs. `tagged` takes a matrix, primaries and a transfer, then options.
const INPUTS: &str = r#"
    video="-f lavfi -i testsrc2=s=64x48:d=0.8"
    both="$video -f lavfi -i sine=d=0.8:r=48000"
    tagged() {
        ff $video -vf setparams=range=tv:colorspace=$1:color_primaries=$2:color_trc=$3 \
            -color_range tv -colorspace $1 -color_primaries $2 -color_trc $3 "${@:4}"
    }
    ff $both plain.mp4
    ff -f lavfi -i testsrc2=s=64x48:d=8 -preset ultrafast long.mp4
    ff -f lavfi -i testsrc2=s=64x48:d=0.4:r=60000/1001 ntsc.mp4
    ff -f lavfi -i testsrc2=s=64x48:d=0.8:r=24000/1001 film.mkv
    ff -f lavfi -i testsrc2=s=64x48:d=2:r=3 slow.mp4
    ff -itsoffset 0.2 $both -fps_mode passthrough -c:a flac late.mkv
    ff $both -c:a ac3 broadcast.ts
    cat broadcast.ts broadcast.ts > joined.ts
    ff $video -vf setfield=tff,setsar=16/15 -flags +ildct+ilme interlaced.mp4
    ff $video -pix_fmt yuvj420p full.mp4
    ff $video -c:v mjpeg -pix_fmt yuvj422p mjpeg.avi
    ff $video -c:v ffv1 -pix_fmt yuv444p12 deep.mkv
    ff $video -c:v ffv1 -pix_fmt yuva420p alpha.mkv
    ff $video -c:v ffv1 -pix_fmt gray10 gray.mkv
    ff $video -c:v png -pix_fmt rgb24 rgb.mov
    ff $video -frames:v 1 -vf setsar=2 -pix_fmt rgb24 rgb.tif
    ff $video -frames:v 1 -pix_fmt rgb48 deep.tif
    ff $video -frames:v 1 -pix_fmt gbrpf32 float.exr
    ff $video -frames:v 1 -vf format=rgba,lutrgb=a=100 -pix_fmt gbrapf32 alpha.exr
    tagged bt709 bt709 bt709 bt709.mp4
    tagged bt2020nc bt2020 arib-std-b67 -pix_fmt yuv420p10 hlg.mp4
    tagged bt709 smpte428 log100 log.mp4
    ff -i plain.mp4 -an -c copy -bsf:v h264_metadata=matrix_coefficients=8 ycgco.ts
    ff $video -timecode 01:02:03:04 -metadata title=Title -metadata location=+48.8+002.3/ \
        -metadata:s:v language=fra timecode.mov
    printf '1\n00:00:00,100 --> 00:00:00,500\nHello\n' > text.srt
    printf ';FFMETADATA1\ntitle=Film\n[CHAPTER]\nTIMEBASE=1/10\nSTART=0\nEND=5\ntitle=One\n' > chapters.txt
    ff $both -i text.srt -i chapters.txt -map 0 -map 1 -map 1 -map 2 -map_metadata 3 -c:a flac \
        -metadata:s:a:1 language=deu -metadata:s:v title=Main tracks.mkv
    ff -i plain.mp4 -i text.srt -c copy -c:s mov_text subtitled.mp4
"#;

/// Input, graph, output and options. After `=>` come the options with which FFmpeg does what pixjit does by default:
/// copy all audio and subtitle streams.
const JOBS: &str = "
    plain.mp4 hflip out.mp4 => -c:a copy
    plain.mp4 hflip out.mkv => -c:a copy
    plain.mp4 hflip out.mov => -c:a copy
    plain.mp4 hflip out.ts => -c:a copy
    plain.mp4 hflip out.webm
    plain.mp4 hflip out.mxf
    plain.mp4 hflip out.gif
    plain.mp4 crop=32:32,vflip out.mp4 -an -crf 30
    plain.mp4 hflip out.mp4 -r 30 => -c:a copy
    plain.mp4 hflip out.mkv -r 10 -an
    plain.mp4 hflip out.mp4 -r 30 -fps_mode cfr -an
    plain.mp4 hflip out.mkv -c:v mpeg2video -an
    plain.mp4 hflip out.mp4 -ac 2 -ar 44100 -b:a 96k
    plain.mp4 hflip out.mp4 -af volume=2
    plain.mp4 hflip out.mkv -c:a flac
    plain.mp4 hflip out.mp4 -ss 0.2 -t 0.4 -c:a aac
    plain.mp4 hflip out.mp4 -ss 0.4 => -c:a copy
    plain.mp4 hflip out.mp4 -vf setpts=2*PTS -an
    plain.mp4 hflip out.mp4 -s 32x24 -aspect 16:9 -an
    plain.mp4 hflip out.mp4 -pix_fmt yuv444p -an
    plain.mp4 hflip out.video -f matroska => -c:a copy
    long.mp4 hflip out.mp4 -t 1
    long.mp4 hflip out.mp4 -ss 0.5 -t 1
    long.mp4 hflip out.mkv -frames:v 10
    ntsc.mp4 hflip out.mkv
    ntsc.mp4 hflip out.avi
    ntsc.mp4 hflip out.mp4
    film.mkv hflip out.mp4
    slow.mp4 hflip out.mkv
    late.mkv hflip out.mkv => -c:a copy
    late.mkv hflip out.mp4 -c:a aac
    broadcast.ts hflip out.mkv => -c:a copy
    broadcast.ts hflip out.mp4 -an
    broadcast.ts hflip out.ts => -c:a copy
    joined.ts hflip out.mkv => -c:a copy
    joined.ts hflip out.mp4 => -c:a copy
    joined.ts hflip out.mp4 -c:a aac
    joined.ts hflip out.mp4 -an
    joined.ts hflip out.gif
    interlaced.mp4 hflip out.mkv -flags +ildct+ilme
    interlaced.mp4 hflip out.mov -c:v prores_ks
    interlaced.mp4 hflip out.mp4 -vf yadif=1
    full.mp4 hflip out.mp4
    full.mp4 hflip out.mp4 -pix_fmt yuv420p
    full.mp4 hflip out.mov -c:v prores_ks
    full.mp4 hflip out.avi
    mjpeg.avi hflip out.mp4 -pix_fmt yuv420p
    mjpeg.avi hflip out.mov -c:v mjpeg
    deep.mkv hflip out.mkv -c:v ffv1
    deep.mkv hflip out.mp4
    alpha.mkv hflip out.mkv -c:v ffv1
    alpha.mkv hflip out.mov -c:v prores_ks
    gray.mkv hflip out.mkv -c:v ffv1
    rgb.mov hflip out.mkv -c:v ffv1
    rgb.mov hflip out.mov -c:v qtrle
    rgb.mov hflip out.apng
    rgb.tif hflip out.jp2
    rgb.tif hflip out.tif
    rgb.tif hflip out.bmp
    deep.tif hflip out.dpx
    float.exr hflip out.exr
    alpha.exr hflip out.exr
    bt709.mp4 hflip out.mp4
    bt709.mp4 hflip out.mp4 -vf curves=none -pix_fmt yuv420p
    bt709.mp4 hflip out.mov -c:v prores_ks
    hlg.mp4 hflip out.mp4 -vf null
    hlg.mp4 hflip out.mkv -c:v ffv1
    hlg.mp4 hflip out.mp4 -color_trc bt709
    log.mp4 hflip out.mp4
    ycgco.ts hflip out.mp4
    timecode.mov hflip out.mov
    timecode.mov hflip out.mp4
    timecode.mov hflip out.mkv
    timecode.mov hflip out.mov -map_metadata -1
    timecode.mov hflip out.mov -metadata title=Other -timecode 10:00:00:00
    tracks.mkv hflip out.mkv => -map 0 -c:a copy -c:s copy
    tracks.mkv hflip out.mkv -map 0:v -map 0:a:1 => -c:a copy
    tracks.mkv hflip out.mkv -map 0 -c:a copy -c:s ass
    tracks.mkv hflip out.mp4 -an => -map 0 -c:s mov_text
    tracks.mkv hflip out.webm -an
    tracks.mkv hflip out.mkv -an -sn
    subtitled.mp4 hflip out.mp4 => -map 0 -c:a copy -c:s copy
    subtitled.mp4 hflip out.mkv => -c:a copy
";

/// Prints a file's properties, then the timestamp and hash of each decoded frame and subtitle. UMIDs are random.
const DESCRIBE: &str = "
    describe() {
        local video=width,height,pix_fmt,sample_aspect_ratio,field_order,r_frame_rate,avg_frame_rate
        local colour=color_range,color_space,color_transfer,color_primaries,chroma_location
        local stream=codec_name,profile,time_base,start_time,duration,nb_frames,sample_rate,channels,$video,$colour
        ffprobe -v error -of flat -show_chapters -i $1 \
            -show_entries stream=$stream:stream_tags:stream_side_data:stream_disposition=default:format_tags |
            grep -v _umid= | sort
        ff -i $1 -map 0:v -map 0:a? -map 0:s? -c:s copy -fps_mode passthrough -f framecrc -
    }
";

fn compare_jobs(shell: &Shell) {
    shell.run_ok(INPUTS);
    let mut mismatches = Vec::new();
    for job in JOBS.trim().lines() {
        let (job, reference_options) = job.split_once("=>").unwrap_or((job, ""));
        let words: Vec<_> = job.split_whitespace().collect();
        let [input, graph, output, options @ ..] = &words[..] else { panic!("invalid job: {job}") };
        let options = options.join(" ");
        let reference = options.replace("-vf ", &format!("-vf {graph},"));
        let result = shell.run_script(&format!(
            "{DESCRIBE}
            set -f
            ff -i {input} -vf {graph} {reference_options} {reference} expected-{output}
            pixjit run -i {input} -g {graph} -o {output} -- {options}
            describe expected-{output} > expected.txt
            describe {output} > actual.txt
            diff expected.txt actual.txt | head -n 20"
        ));
        if !result.status.success() {
            mismatches.push(format!("{job}\n{}", String::from_utf8_lossy(&[result.stdout, result.stderr].concat())));
        }
    }
    assert!(mismatches.is_empty(), "< expected, > actual\n{}", mismatches.join("\n"));
}

#[test]
fn outputs_match_the_ffmpeg_on_the_path() {
    compare_jobs(&Shell::new());
}

#[test]
fn outputs_match_ffmpeg_9() {
    match Shell::with_ffmpeg9() {
        Some(shell) => compare_jobs(&shell),
        None => eprintln!("Not checked: FFmpeg 9. Set PIXJIT_FFMPEG9_PREFIX to its installation prefix."),
    }
}
