//! Opens an output by its name, and determines the conversion that its format needs.

use std::fs::{File, OpenOptions};
use std::io::{self, IsTerminal};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use pixjit::{Colour, Picture, Stream};
use same_file::Handle;

use super::sequence::Sequence;
use super::staging::{FileRegistry, Staging};
use super::{Format, Input, Sink, enlarge_pipe, ffmpeg, is_pipe, is_stdio, pictures, raw, y4m};
use crate::args::RunArgs;
use crate::conversion::build_conversion_filters;
use crate::error::{Error, ErrorContext, Result, print_note};
use crate::graph_settings::GraphSettings;
use crate::timeline::Clip;

pub struct Output {
    pub name: String,
    /// The maximum number of frames to write.
    pub max_frames: u64,
    pub print_frames: bool,
    /// The path that is written: inside the staging directory, unless the output is a pipe.
    path: PathBuf,
    staging: Option<Staging>,
    format: Format,
    encoder_config: ffmpeg::EncoderConfig,
}

impl Output {
    /// Checks that each output can be written and is neither an input nor another output.
    pub fn prepare(args: &RunArgs, inputs: &[Input], timeline: &[Clip], graph_files: &[PathBuf]) -> Result<Vec<Self>> {
        let input_paths = inputs.iter().flat_map(|input| &input.paths).chain(graph_files).map(PathBuf::as_path);
        let registry = Arc::new(FileRegistry::new(input_paths));
        let prepare = |path: &PathBuf| {
            let name = if is_stdio(path) { "standard output".into() } else { path.display().to_string() };
            registry.check_not_input(if is_stdio(path) { Path::new("/dev/stdout") } else { path }).context(&name)?;
            let staging = (!is_pipe(path)).then(|| Staging::new(path, registry.clone())).transpose().context(&name)?;
            Ok(Self {
                name,
                max_frames: args.frames.unwrap_or(u64::MAX),
                print_frames: args.print_frames,
                path: staging.as_ref().map_or(path.clone(), Staging::path),
                staging,
                format: Format::from_path(path, !args.graph_args.raw.is_empty()),
                encoder_config: ffmpeg::EncoderConfig {
                    options: ffmpeg::UserOptions::parse(&args.encoder_options)?,
                    inputs: inputs.iter().map(|input| input.info.clone()).collect(),
                    timeline: timeline.into(),
                    max_frames: args.frames,
                },
            })
        };
        let outputs = args.outputs.iter().map(prepare).collect::<Result<Vec<_>>>()?;
        if args.outputs.iter().filter(|path| is_stdio(path)).count() > 1 {
            return Err(Error::usage("only one output can be standard output"));
        }
        if !args.encoder_options.is_empty() && outputs.iter().all(|output| output.format != Format::Container) {
            return Err(Error::usage("the options after -- are for ffmpeg, which writes none of these outputs"));
        }
        Ok(outputs)
    }

    /// Whether the output is a regular file, and no option limits its length.
    pub fn is_unbounded_file(&self) -> bool {
        let is_limited = self.format == Format::Container && self.encoder_config.options.limits_duration();
        self.staging.is_some() && self.max_frames == u64::MAX && !is_limited
    }

    pub fn is_single_picture(&self) -> bool {
        let is_picture = matches!(self.format, Format::Picture(_)) || ffmpeg::is_still(&self.path);
        is_picture && Sequence::parse(&self.path).is_none()
    }

    /// The filters that turn the graph's pictures into ones that the file can hold, if it needs any.
    pub fn conversion_filters(&self, picture: Picture, settings: &GraphSettings) -> Option<String> {
        let stored = match self.format {
            Format::Raw => picture,
            Format::Y4m => y4m::choose_stored_picture(picture, settings.sets_matrix()),
            Format::Picture(format) => pictures::choose_stored_picture(picture, format),
            Format::Container => ffmpeg::choose_stored_picture(picture, &self.path, &self.encoder_config, settings),
        };
        if picture.format.has_alpha() && !stored.format.has_alpha() {
            print_note(format!("{} cannot hold the alpha of {}", self.name, picture.format));
        }
        // A file that has no tags for these two still holds the samples.
        let Colour { primaries, transfer, .. } = picture.colour;
        let colour = Colour { primaries, transfer, ..stored.assumed_colour() };
        build_conversion_filters(picture, Picture { colour, ..stored })
    }

    pub fn open(&self, stream: Stream) -> io::Result<Box<dyn Sink>> {
        Ok(match self.format {
            Format::Raw => Box::new(raw::Writer(self.create_file()?)),
            Format::Y4m => Box::new(y4m::Writer::new(self.create_file()?, stream)?),
            Format::Picture(format) => {
                Box::new(pictures::Writer::new(&self.path, format, stream.picture, &self.encoder_config.inputs))
            }
            Format::Container => Box::new(ffmpeg::Encoder::new(&self.path, stream, self.encoder_config.clone())?),
        })
    }

    fn create_file(&self) -> io::Result<File> {
        let file = match is_stdio(&self.path) {
            true => Handle::stdout()?.as_file().try_clone()?,
            false => OpenOptions::new().write(true).create_new(self.staging.is_some()).open(&self.path)?,
        };
        if file.is_terminal() {
            return Err(io::Error::other("cannot write video to a terminal; use a pipe or a file"));
        }
        enlarge_pipe(&file);
        Ok(file)
    }

    /// Moves the finished output to its destination.
    pub fn commit(self) -> Result<()> {
        self.staging.map_or(Ok(()), Staging::commit).context(self.name)
    }
}
