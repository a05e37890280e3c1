//! The samples of every format version behave as they did in the release that wrote them.

use pixjit::{Plan, Stream};

use crate::manifest::Sample;

fn open_bundle(sample: &Sample) -> Plan {
    Plan::from_bundle(&sample.read_bundle()).unwrap_or_else(|error| panic!("{}: {error}", sample.label()))
}

/// Formats a stream as the manifest does. Unspecified colour tags are omitted.
fn describe_stream(&Stream { picture, frame_rate, time_base }: &Stream) -> String {
    let colour = picture.colour;
    let tags = [
        ("matrix", colour.matrix.map(|tag| tag.name())),
        ("range", colour.range.map(|tag| tag.name())),
        ("primaries", colour.primaries.map(|tag| tag.name())),
        ("transfer", colour.transfer.map(|tag| tag.name())),
        ("chroma_location", colour.chroma_location.map(|tag| tag.name())),
    ];
    let tags: String = tags.into_iter().filter_map(|(key, name)| Some(format!(" {key}={}", name?))).collect();
    format!("{picture} rate={frame_rate} time_base={time_base} sar={}{tags}", picture.pixel_aspect)
}

#[test]
fn bundles_open_with_the_recorded_output_streams() {
    for sample in Sample::load_all() {
        let actual: Vec<_> = open_bundle(&sample).outputs().iter().map(describe_stream).collect();
        assert_eq!(actual, sample.outputs, "{}", sample.label());
    }
}

#[cfg(feature = "runtime")]
pub mod on_device {
    use std::iter::repeat;

    use pixjit::{Context, ErrorKind, Graph, Result};

    use super::*;
    use crate::common::{Clip, Validated, context_with, find_vulkan_device, run_to_end};
    use crate::manifest::Parameters;

    /// A context on Vulkan, and one on the CPU.
    fn open_contexts() -> [Validated; 2] {
        [context_with(|options| options.device = Some(find_vulkan_device())), open_cpu_context()]
    }

    /// It generates machine code at once, since an unoptimised build interprets a long loop slowly.
    pub fn open_cpu_context() -> Validated {
        context_with(|options| {
            options.device = Some("cpu".into());
            options.first_tier = pixjit::FirstTier::Off;
        })
    }

    /// The part of the error with which the CPU rejects a sample's bundle, if it does.
    fn get_cpu_error(sample: &Sample) -> Option<&'static str> {
        match sample.has_neutral_plan() {
            true => (sample.has_shader_code() && !cfg!(feature = "compiler")).then_some("`compiler` feature"),
            false => Some("compile its graph again"),
        }
    }

    pub fn run_plan(context: &Context, plan: Plan, sample: &Sample, overrides: &Parameters) -> Result<Vec<Clip>> {
        let mut graph = Graph::from_plan(context, plan.into())?;
        for (name, &value) in sample.parameters.iter().chain(overrides) {
            graph.set_parameter(name, value).unwrap();
        }
        run_to_end(context, &mut graph, &Vec::from_iter(&sample.generate_inputs()))
    }

    fn assert_recorded_frames(context: &Context, plan: Plan, sample: &Sample) {
        let label = sample.label();
        let outputs =
            run_plan(context, plan, sample, &Parameters::new()).unwrap_or_else(|error| panic!("{label}: {error}"));
        let actual: Vec<u8> = outputs.into_iter().flat_map(|clip| clip.bytes).collect();
        assert_eq!(actual, sample.read_frames(), "{label}");
    }

    #[test]
    fn bundles_produce_the_recorded_frames() {
        let [vulkan, cpu] = open_contexts();
        for sample in Sample::load_all() {
            assert_recorded_frames(&vulkan, open_bundle(&sample), &sample);
            if let Some(expected) = get_cpu_error(&sample) {
                let error = run_plan(&cpu, open_bundle(&sample), &sample, &Parameters::new()).unwrap_err();
                let has_help = error.help().is_some_and(|help| help.contains(expected));
                assert!(error.kind() == ErrorKind::Unsupported && has_help, "{}: {error}", sample.label());
            } else {
                assert_recorded_frames(&cpu, open_bundle(&sample), &sample);
            }
        }
    }

    #[test]
    fn bundles_report_the_recorded_errors() {
        let contexts = open_contexts();
        for sample in Sample::load_all() {
            let contexts = &contexts[..if get_cpu_error(&sample).is_some() { 1 } else { 2 }];
            for (failure, context) in sample.failures.iter().flat_map(|failure| repeat(failure).zip(contexts)) {
                let error = run_plan(context, open_bundle(&sample), &sample, &failure.parameters).unwrap_err();
                let label = format!("{} with {:?}: {error}", sample.label(), failure.parameters);
                assert_eq!(error.kind(), ErrorKind::Formula, "{label}");
                assert_eq!(error.span(), Some(failure.span.clone()), "{label}");
                assert!(error.message().contains(&failure.keyword), "{label}");
            }
        }
    }

    #[cfg(feature = "compiler")]
    #[test]
    fn module_files_produce_the_recorded_frames() {
        for sample in Sample::load_all() {
            let Some(module) = &sample.module else { continue };
            let library = pixjit::Library::default();
            library.add(module, &sample.read_file(module)).unwrap();
            let streams: Vec<_> = sample.generate_inputs().iter().map(|clip| clip.stream).collect();
            let plan = pixjit::Script::parse_with(&sample.graph, &library).unwrap().plan(&streams).unwrap();
            assert_recorded_frames(&crate::common::shared_context(), plan, &sample);
        }
    }
}
