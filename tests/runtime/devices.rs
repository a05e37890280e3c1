//! Device selection.

use pixjit::{Context, DeviceKind, ErrorKind, Options, Rational, Script, Stream};

use crate::common::{context_with, parse_picture};
use crate::support::assert_error;

#[test]
fn a_device_is_chosen_by_index_or_name() {
    let devices = Context::devices().unwrap();
    assert_eq!(devices.last().unwrap().name, "cpu");
    for listed in devices.iter().filter(|device| device.lacks.is_none()) {
        for selector in [listed.index.to_string(), listed.name.to_uppercase()] {
            let context = context_with(|options| options.device = Some(selector));
            assert_eq!(context.device().name, listed.name);
            assert!(context.device().memory_bytes > 0);
        }
        for selector in ["99", "abacus"] {
            let options = Options { device: Some(selector.into()), ..Options::default() };
            assert_error(Context::new(&options), ErrorKind::Device, &listed.name);
        }
    }
}

#[test]
fn the_default_is_a_gpu_or_else_the_cpu() {
    let devices = Context::devices().unwrap();
    let has_gpu = devices.iter().any(|device| device.kind != DeviceKind::Cpu && device.lacks.is_none());
    let device = Context::new(&Options::default()).unwrap().device().clone();
    assert_eq!((device.name == "cpu", device.kind == DeviceKind::Cpu), (!has_gpu, !has_gpu));
}

#[test]
fn host_frames_use_a_gpu_only_for_long_and_expensive_jobs() {
    let stream = Stream::new(parse_picture("yuv420p", "1920x1080"), Rational::new(25, 1));
    let select = |text: &str, frame_count, options: Options| {
        let plan = Script::parse(text).unwrap().plan(&[stream]).unwrap();
        Options { thread_count: 8, ..options }.for_host_frames(&plan, frame_count).device
    };
    let expensive = "geq='128+99*sin(hypot(X*T,Y)+p(X,Y))*cos(pow(p(X+1,Y),T))'";
    let cpu = Some("cpu".to_owned());
    assert_eq!(select(expensive, Some(1), Options::default()), cpu);
    assert_eq!(select(expensive, Some(100_000), Options::default()), None);
    assert_eq!(select(expensive, None, Options::default()), None);
    assert_eq!(select("negate", None, Options::default()), cpu);
    assert_eq!(select("negate", Some(1), Options { device: Some("0".into()), ..Options::default() }).unwrap(), "0");
}
