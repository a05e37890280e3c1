//! FFmpeg's reference frames: `tests/cases/FILE/ID.z`, a zlib stream of the case's description, the size and
//! the frames.

use std::path::PathBuf;
use std::process::Command;
use std::{env, fs};

use crate::case::{Case, Oracle};
use crate::common::{Clip, parse_picture};

fn reference_path(case: &Case) -> PathBuf {
    format!("tests/cases/{}/{}.z", case.file, case.id).into()
}

fn reference_graph(case: &Case) -> &str {
    case.reference.as_ref().unwrap_or(&case.graph)
}

/// Everything that the reference depends on, in one line, so that a stale reference is detected.
fn describe_case(case: &Case, inputs: &[Clip]) -> String {
    let describe = |clip: &Clip| format!("{} {} {}", clip.stream.picture, clip.stream.frame_rate, clip.frames().len());
    let inputs: Vec<_> = inputs.iter().map(describe).collect();
    serde_json::json!([format!("{:?}", case.oracle), inputs, reference_graph(case), case.out_pix_fmt]).to_string()
}

/// Loads the reference. With `PIXJIT_RECORD` set, a missing or stale one is recorded first.
pub fn load_or_record(case: &Case, inputs: &[Clip]) -> Result<Clip, String> {
    if env::var_os("PIXJIT_RECORD").is_some() && load_reference(case, inputs).is_none() {
        record_reference(case, inputs)?;
    }
    load_reference(case, inputs).ok_or_else(|| format!("no up-to-date reference; run scripts/record {}", case.file))
}

fn load_reference(case: &Case, inputs: &[Clip]) -> Option<Clip> {
    let stored = miniz_oxide::inflate::decompress_to_vec_zlib(&fs::read(reference_path(case)).ok()?).ok()?;
    let mut parts = stored.splitn(3, |&byte| byte == b'\n');
    let (stored_description, size, frames) = (parts.next()?, str::from_utf8(parts.next()?).ok()?, parts.next()?);
    (stored_description == describe_case(case, inputs).as_bytes())
        .then(|| Clip::new(parse_picture(&case.out_pix_fmt, size), frames.into()))
}

fn record_reference(case: &Case, inputs: &[Clip]) -> Result<(), String> {
    let program = match case.oracle {
        Oracle::Ffmpeg => "PIXJIT_FFMPEG9",
        Oracle::Zimg => "PIXJIT_ZIMG_FFMPEG",
    };
    let mut command = Command::new(env::var_os(program).ok_or(format!("{program} is not set"))?);
    command.args(["-nostdin", "-hide_banner", "-filter_complex_threads", "1"]);
    let directory = tempfile::tempdir().unwrap();
    for (index, clip) in inputs.iter().enumerate() {
        let (file, picture) = (directory.path().join(index.to_string()), clip.stream.picture);
        fs::write(&file, &clip.bytes).unwrap();
        command.args(["-f", "rawvideo", "-pix_fmt", picture.format.name()]);
        command.args(["-s", &format!("{}x{}", picture.width, picture.height)]);
        command.args(["-framerate", &clip.stream.frame_rate.to_string(), "-i"]).arg(file);
    }
    command.args(["-filter_complex", reference_graph(case), "-fps_mode", "passthrough", "-f", "rawvideo", "-"]);
    let output = command.output().map_err(|error| format!("{program}: {error}"))?;
    let log = String::from_utf8_lossy(&output.stderr);
    let size = parse_output_size(&log, &case.out_pix_fmt).filter(|_| output.status.success());
    let size = size.ok_or_else(|| format!("FFmpeg did not output {}:\n{log}", case.out_pix_fmt))?;
    let stored = [format!("{}\n{size}\n", describe_case(case, inputs)).as_bytes(), &output.stdout].concat();
    fs::create_dir_all(reference_path(case).parent().unwrap()).unwrap();
    fs::write(reference_path(case), miniz_oxide::deflate::compress_to_vec_zlib(&stored, 10)).unwrap();
    Ok(())
}

/// The size in `Video: rawvideo (I420 / 0x30323449), yuv420p(tv, progressive), 96x54, ...`, if in this format.
fn parse_output_size<'a>(log: &'a str, format: &str) -> Option<&'a str> {
    let line = log.split_once("Output #0")?.1.split_once("Video: rawvideo")?.1.split_once(", ")?.1;
    let mut words = line.strip_prefix(format).filter(|rest| rest.starts_with(['(', ',']))?.split([' ', ',']);
    words.find(|word| word.split_once('x').is_some_and(|(width, _)| width.parse::<u32>().is_ok()))
}
