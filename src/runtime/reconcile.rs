//! Stages whose input frames come from before and after a change of the graph's inputs.

use super::configuration::{Configuration, Configurations, LinkFrame};
use crate::plan::LinkId;
use crate::plan::timing::TimedFrame;
use crate::{Context, Frame, Graph, Matrix, Picture, Plan, Rational, Received, Residence, Result, Stream};

type Frames = [Option<TimedFrame<LinkFrame>>];

impl Configurations {
    /// Ensures that some configuration takes `frames` at `stage`. It plans the graph for their combination of pictures
    /// if that is valid, and otherwise converts the frames of the stage's later inputs.
    pub fn reconcile_frames(&mut self, context: &Context, stage: usize, frames: &mut Frames) -> Result<()> {
        loop {
            let best = self.select(stage, frames);
            let port = best.count_matches(stage, frames);
            let Some(Some(timed)) = frames.get(port) else { return Ok(()) };
            let plan = best.plan.clone();
            let links = &plan.stages[stage].inputs;
            let link = links[port % links.len()];
            let combined = self.compile_combination(context, &plan, link, timed.frame.picture);
            match combined.filter(|combined| combined.count_matches(stage, frames) > port) {
                Some(combined) => self.earlier.insert(0, combined),
                None => frames[port]
                    .iter_mut()
                    .try_for_each(|timed| convert_frame(context, &mut timed.frame, plan.links[link].picture))?,
            }
        }
    }

    /// Compiles the graph for the inputs of `plan`, except that those upstream of `link` give it `picture`.
    fn compile_combination(
        &self,
        context: &Context,
        plan: &Plan,
        link: LinkId,
        picture: Picture,
    ) -> Option<Configuration> {
        let mut configurations = self.iter();
        let other = &configurations.rfind(|configuration| configuration.plan.links[link].picture == picture)?.plan;
        let mut is_upstream = vec![false; plan.links.len()];
        is_upstream[link] = true;
        for stage in plan.stages.iter().rev() {
            if stage.outputs.iter().any(|&link| is_upstream[link]) {
                stage.inputs.iter().for_each(|&link| is_upstream[link] = true);
            }
        }
        let inputs = (0..plan.input_count).map(|input| if is_upstream[input] { other } else { plan }.links[input]);
        self.compile(context, self.current.text.as_ref()?, &Vec::from_iter(inputs)).ok()
    }
}

/// Converts `frame` to `picture`, as `scale` would.
fn convert_frame(context: &Context, frame: &mut LinkFrame, picture: Picture) -> Result<()> {
    fn format_option<T: PartialEq + std::fmt::Display>(name: &str, from: Option<T>, to: Option<T>) -> String {
        from.zip(to).filter(|(from, to)| from != to).map_or_default(|(_, to)| format!(":{name}={to}"))
    }
    let from = frame.picture.assumed_colour();
    let to = picture.assumed_colour();
    let options = [
        format_option("out_color_matrix", from.matrix, to.matrix.filter(|&matrix| matrix != Matrix::Rgb)),
        format_option("out_range", from.range, to.range),
        format_option("out_primaries", from.primaries, to.primaries),
        format_option("out_transfer", from.transfer, to.transfer),
        format_option("out_chroma_loc", from.chroma_location, to.chroma_location),
    ];
    let text = format!("scale={}:{}{},format={}", picture.width, picture.height, options.concat(), picture.format);
    let mut graph = Graph::new(context, &text, &[Stream::new(frame.picture, Rational::new(1, 1))])?;
    graph.set_residence(0, Residence::Device)?;
    let input = Frame::transfer(context, frame.picture, Residence::Device, &frame.planes)?;
    graph.send(0, &input)?;
    let Received::Frame(output) = graph.receive(0)? else {
        unreachable!("`scale` has one output frame for each input frame")
    };
    frame.planes = output.planes;
    frame.picture = picture;
    Ok(())
}
