//! Requesting frames in any order, and inputs that end early.

use pixjit::{Context, ErrorKind, Frame, Graph, Result};

use crate::common::{Clip, context_with, parse_picture, run_on, shared_context};
use crate::support::*;

/// A graph whose inputs are constant grey frames at 25 frames per second: 0 for the first, and 250 for the second.
struct Editor {
    graph: Graph,
    frames: Vec<Frame>,
}

impl Editor {
    fn new(context: &Context, text: &str, input_count: usize) -> Self {
        let clips = [0, 250].map(|value| Clip::new(parse_picture("gray", "4x2"), vec![value; 8]));
        let clips = &clips[..input_count];
        let graph = Graph::new(context, text, &Vec::from_iter(clips.iter().map(|clip| clip.stream))).unwrap();
        Self { graph, frames: clips.iter().map(|clip| upload_first_frame(context, clip)).collect() }
    }

    fn render(&mut self, pts: i64) -> Result<u8> {
        self.frames.iter_mut().for_each(|frame| frame.pts = Some(pts));
        if self.frames.is_empty() {
            self.graph.seek(pts as f64 / 25.0)?;
        }
        Ok(read_flat_value(&self.graph.filter(&Vec::from_iter(&self.frames))?))
    }
}

const RAMP: &str = "nullsrc=4x2,format=gray,geq='round(T*25)'";

#[test]
fn frames_in_any_order_equal_frames_in_sequence() {
    let context = shared_context();
    for (text, input_count) in [
        ("xfade=fade:duration=1:offset=0".to_string(), 2),
        (format!("{RAMP}[mask];[0][mask]blend=all_expr=B"), 1),
        ("nullsrc=4x2:r=7:d=1.5,format=gray,geq=N*9[mask];[0][mask]blend=all_expr=B".into(), 1),
        (format!("{RAMP}[ramp];[0][ramp]xfade=fade:duration=1:offset=0.4"), 1),
        (RAMP.into(), 0),
        (format!("{RAMP},tblend=all_expr=A+2*B"), 0),
        (format!("color=white:4x2,format=gray[white];{RAMP}[ramp];[white][ramp]xfade=fade:1:0.4"), 0),
    ] {
        // The sequence sets no timestamps, so it never seeks.
        let Editor { mut graph, frames } = Editor::new(&context, &text, input_count);
        let mut expected = [0; 72];
        for _ in 0..=70 {
            let frame = graph.filter(&Vec::from_iter(&frames)).unwrap();
            let seconds = frame.pts.unwrap() as f64 * graph.outputs()[0].time_base.to_f64();
            expected[(seconds * 25.0).round() as usize] = read_flat_value(&frame);
        }
        let mut editor = Editor::new(&context, &text, input_count);
        editor.render(0).unwrap();
        for pts in [12, 30, 12, 12, 60, 10, 70, 1, 2, 36, 20] {
            assert_eq!(editor.render(pts).unwrap(), expected[pts as usize], "{text} at {pts}");
        }
    }
}

#[test]
fn a_source_starts_at_any_time_without_generating_earlier_frames() {
    let context = context_with(|_| ());
    let mut editor = Editor::new(&context, "nullsrc=4x2,format=gray,geq='mod(N,200)+0*X'[m];[0][m]blend=all_expr=B", 1);
    assert_eq!([90_050, 10, 70].map(|pts| editor.render(pts).unwrap()), [50, 10, 70]);
    assert!(context.statistics().dispatches < 30);
}

#[test]
fn going_back_through_a_delayed_input_is_an_error() {
    let mut editor = Editor::new(&shared_context(), "xfade=fade:duration=1:offset=0.4", 2);
    let expected: Vec<_> = (0..30).map(|pts| editor.render(pts).unwrap()).collect();
    assert_error(editor.render(20), ErrorKind::Usage, "`xfade` delays its second input");
    assert_eq!(Vec::from_iter((0..30).map(|pts| editor.render(pts).unwrap())), expected);
}

#[test]
fn a_parameter_survives_a_formula_that_does_not_use_it() {
    let mut editor = Editor::new(&shared_context(), "geq='$gain'", 1);
    editor.graph.set_parameter("gain", 42.0).unwrap();
    editor.graph.replace("geq=7").unwrap();
    assert_eq!(editor.render(0).unwrap(), 7);
    editor.graph.replace("geq='$gain+1'").unwrap();
    assert_eq!(editor.render(1).unwrap(), 43);
}

#[test]
fn the_first_input_passes_through_once_the_second_has_ended() {
    let sources = "nullsrc=s=1x1:d=0.2,format=gray,geq=10+N[a];nullsrc=s=1x1:d=0.08,format=gray,geq=100+N[b];[a][b]";
    for (filter, expected) in [
        ("lut2=c0=x+y:eof_action=pass", [110, 112, 12, 13, 14]),
        ("lut2=c0=y:repeatlast=0", [100, 101, 12, 13, 14]),
        ("blend=all_expr=A+B:eof_action=pass", [110, 112, 12, 13, 14]),
        ("lut2=c0=y*257:d=16:eof_action=pass,format=gray", [100, 101, 12, 13, 14]),
    ] {
        assert_eq!(run_on(&shared_context(), &format!("{sources}{filter}"), &[]).unwrap().bytes, expected, "{filter}");
    }
}
