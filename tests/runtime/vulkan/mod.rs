//! A context on a host's device, with the host's images and buffers.

mod host;

use std::sync::{Arc, Mutex};

use ash::vk::Format;
use host::Host;
use pixjit::{BufferPlane, ErrorKind, Frame, Graph, Residence, Timeline, VulkanImage};

use crate::common::{context_with, parse_picture, vulkan_context_with};
use crate::registered::{GUARD, Layout, MEMORY_LAYOUTS};
use crate::support::*;

const ALL_FEATURES: [bool; 2] = [true, true];

#[test]
fn each_submission_is_made_under_the_hosts_lock() {
    let (host, calls, clip) =
        (Host::new(), Arc::new(Mutex::new(Vec::new())), make_noise(parse_picture("yuv420p", "37x21"), 1));
    let record = calls.clone();
    let lock = Arc::new(move |locked| record.lock().unwrap().push(locked));
    let context = host.borrow_context(ALL_FEATURES, |borrowed| borrowed.queue_lock = Some(lock)).unwrap();
    for filter in TEST_FILTERS {
        let output =
            filter.create_graph(&context, &clip).unwrap().filter(&[&upload_first_frame(&context, &clip)]).unwrap();
        assert_eq!(output.to_packed().unwrap(), filter.compute_expected(clip.stream.picture, &clip.bytes));
    }
    assert_eq!(*calls.lock().unwrap(), [true, false].repeat(context.statistics().submissions as usize));
}

#[test]
fn missing_features_of_a_borrowed_device_are_reported() {
    let (host, clip) = (Host::new(), make_noise(parse_picture("gray", "8x2"), 1));
    assert_error(host.borrow_context([false, true], |_| ()), ErrorKind::Unsupported, "timelineSemaphore");
    assert_error(
        host.borrow_context(ALL_FEATURES, |borrowed| borrowed.queue_family = 99),
        ErrorKind::Usage,
        "family 99",
    );
    assert_error(
        host.borrow_context(ALL_FEATURES, |borrowed| borrowed.device = std::ptr::null_mut()),
        ErrorKind::Usage,
        "null",
    );
    let without_float64 = host.borrow_context([true, false], |_| ()).unwrap();
    assert_error(
        Graph::new(&without_float64, "geq='sin(X*Y)*43758.5'", &[clip.stream]),
        ErrorKind::Unsupported,
        "precision=fast",
    );
    // SAFETY: both calls fail before they use their arguments.
    unsafe {
        assert_error(
            without_float64.register([0].as_mut_ptr(), 1).map(drop),
            ErrorKind::Unsupported,
            "VK_EXT_external_memory_host",
        );
        assert_error(
            vulkan_context_with(|_| ()).synchronize(Timeline::default(), Timeline::default()),
            ErrorKind::Usage,
            "host's device",
        );
    }
}

#[test]
fn frames_pass_through_the_hosts_images() {
    let host = Host::new();
    let context = host.borrow_context(ALL_FEATURES, |_| ()).unwrap();
    let cases: [(&str, &[Format], Format); 10] = [
        ("yuv420p", &[Format::R8_UNORM; 3], Format::G8_B8_R8_3PLANE_420_UNORM),
        ("nv12", &[Format::R8_UNORM, Format::R8G8_UNORM], Format::G8_B8R8_2PLANE_420_UNORM),
        ("p016", &[Format::R16_UNORM, Format::R16G16_UNORM], Format::G16_B16R16_2PLANE_420_UNORM),
        ("rgba", &[Format::R8G8B8A8_UNORM], Format::R8G8B8A8_UINT),
        ("rgba64", &[Format::R16G16B16A16_UNORM], Format::R16G16B16A16_UINT),
        ("gray", &[Format::R8_UNORM], Format::R8_UINT),
        ("nv16", &[Format::R8_UNORM, Format::R8G8_UNORM], Format::G8_B8R8_2PLANE_422_UNORM),
        ("x2rgb10", &[Format::A2R10G10B10_UNORM_PACK32], Format::R32_UINT),
        ("rgb565", &[Format::R5G6B5_UNORM_PACK16], Format::R16_UINT),
        ("rgbaf32", &[Format::R32G32B32A32_SFLOAT], Format::R32G32B32A32_UINT),
    ];
    for (name, separate, single) in cases {
        let clip = make_noise(parse_picture(name, "38x22"), 1);
        // Images may be larger than the frame.
        let separate: Vec<_> = separate.iter().map(|&format| host.create_image(format, 48, 32)).collect();
        let single = host.supports_format(single).then(|| vec![host.create_image(single, 48, 32)]);
        if single.is_none() {
            eprintln!("this driver has no multi-plane {name}: testing only an image for each plane");
        }
        for mut images in [separate].into_iter().chain(single) {
            // SAFETY: the images are as described, and outlive the context.
            let round_trip = unsafe {
                upload_first_frame(&context, &clip).to_images(&mut images).unwrap();
                Frame::from_images(&context, clip.stream.picture, &mut images).unwrap()
            };
            assert_eq!(
                (round_trip.residence(), round_trip.to_packed().unwrap()),
                (Residence::Device, clip.bytes.clone()),
                "{name}"
            );
            for image in images {
                assert_eq!((image.layout, image.ready.value), (ash::vk::ImageLayout::TRANSFER_SRC_OPTIMAL.as_raw(), 2));
                host.wait_for(image.ready);
            }
        }
    }
}

#[test]
fn a_big_endian_frame_is_not_copied_to_an_image() {
    let host = Host::new();
    let context = host.borrow_context(ALL_FEATURES, |_| ()).unwrap();
    let frame = upload_first_frame(&context, &make_noise(parse_picture("gray16be", "16x8"), 1));
    let mut images = [host.create_image(Format::R16_UNORM, 16, 8)];
    // SAFETY: the image is as described, and outlives the context.
    let result = unsafe { frame.to_images(&mut images) };
    assert_error(result, ErrorKind::Unsupported, "no VkFormat has the layout of gray16be");
}

#[test]
fn an_image_is_waited_for_and_unchanged_by_a_failed_call() {
    let (host, clip) = (Host::new(), make_noise(parse_picture("gray", "16x8"), 1));
    let (context, image) =
        (host.borrow_context(ALL_FEATURES, |_| ()).unwrap(), host.create_image(Format::R8_UNORM, 16, 8));
    let pending = VulkanImage { ready: Timeline { value: 7, ..image.ready }, ..image };
    let mut images = [pending; 2];
    // SAFETY: the image is as described, and outlives the context.
    let round_trip = unsafe {
        assert_error(upload_first_frame(&context, &clip).to_images(&mut images), ErrorKind::Usage, "an image for each");
        assert_eq!(images, [pending; 2]);
        upload_first_frame(&context, &clip).to_images(&mut images[..1]).unwrap();
        Frame::from_images(&context, clip.stream.picture, &mut images[..1]).unwrap()
    };
    let was_ready = round_trip.is_ready().unwrap();
    host.signal(pending.ready);
    assert_eq!((was_ready, round_trip.to_packed().unwrap(), images[0].ready.value), (false, clip.bytes, 9));
}

#[test]
fn frames_in_the_hosts_buffers_are_correct_and_surrounding_bytes_are_untouched() {
    let host = Host::new();
    let (context, (buffer, memory)) = (host.borrow_context(ALL_FEATURES, |_| ()).unwrap(), host.create_buffer(32_000));
    for (filter, (size, misalignment, padding)) in [INVERT, HALVE_LUMA]
        .iter()
        .flat_map(|filter| MEMORY_LAYOUTS.map(|make_distinct_formula| (filter, make_distinct_formula)))
    {
        let clip = make_noise(parse_picture("yuv420p", size), 1);
        let (picture, mut graph) = (clip.stream.picture, filter.create_graph(&context, &clip).unwrap());
        let layouts = [100, 16_000].map(|start| Layout::new(picture, start, misalignment, padding));
        let [input, output] = layouts.each_ref().map(|Layout { planes, .. }| {
            let planes =
                planes.iter().map(|&(offset, stride)| BufferPlane { buffer, size: memory.len(), offset, stride });
            // SAFETY: the buffer is as described, and outlives the context.
            unsafe { Frame::from_buffers(&context, picture, &planes.collect::<Vec<_>>(), None) }.unwrap()
        });
        let mut expected = vec![GUARD; memory.len()];
        layouts[0].fill(&mut expected, &clip.bytes);
        let (done, none) = (Timeline { value: 1, ..host.create_timeline() }, Timeline::default());
        // SAFETY: the mapping is touched only before the work is sent and after it has signalled.
        unsafe {
            (*memory).copy_from_slice(&expected);
            graph.provide(0, output).unwrap();
            graph.send(0, &input).unwrap();
            context.synchronize(none, done).unwrap();
            host.wait_for(done);
            layouts[1].fill(&mut expected, &filter.compute_expected(picture, &clip.bytes));
            assert!(
                *memory == expected,
                "{} at {size}, misaligned by {misalignment} and padded by {padding}",
                filter.text
            );
        }
    }
}

#[test]
fn vulkan_calls_on_the_cpu_are_errors() {
    let context = context_with(|options| options.device = Some("cpu".into()));
    let picture = parse_picture("gray", "8x4");
    let frame = Frame::new(&context, picture, pixjit::Residence::Host).unwrap();
    let expected = "the context's device is `cpu`";
    // SAFETY: no handle is passed.
    unsafe {
        assert_error(context.synchronize(Timeline::default(), Timeline::default()), ErrorKind::Usage, expected);
        assert_error(Frame::from_buffers(&context, picture, &[], None), ErrorKind::Usage, expected);
        assert_error(Frame::from_images(&context, picture, &mut []), ErrorKind::Usage, expected);
        assert_error(frame.to_images(&mut []), ErrorKind::Usage, expected);
    }
}
