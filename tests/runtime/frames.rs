//! Frames outside a graph.

use pixjit::{ErrorKind, Frame, Picture, PixelFormat, Residence};

use crate::common::{context_with, parse_picture, select_vulkan, shared_context};
use crate::support::{assert_error, list_shared_contexts, make_noise, upload_first_frame};

#[test]
fn every_format_survives_upload_and_download() {
    for context in list_shared_contexts() {
        let small =
            PixelFormat::ALL.iter().flat_map(|&format| [Picture::new(format, 1, 1), Picture::new(format, 35, 7)]);
        for picture in small.chain([parse_picture("yuv420p", "1281x721")]) {
            let clip = make_noise(picture, 1);
            let mut frame = upload_first_frame(&context, &clip);
            (frame.pts, frame.index) = (Some(-3), Some(5));
            let round_trip = frame.to(Residence::Device).unwrap().to(Residence::Host).unwrap();
            assert_eq!((round_trip.pts, round_trip.index), (Some(-3), Some(5)));
            assert!(round_trip.to_packed().unwrap() == clip.bytes, "{picture}");
        }
    }
}

#[test]
fn rows_are_copied_with_any_stride_and_padding_is_untouched() {
    let context = shared_context();
    for (width, height) in [(13, 5), (1500, 700)] {
        let clip = make_noise(Picture::new(PixelFormat::Gray, width as u32, height as u32), 1);
        for stride in [width as isize, width as isize + 3, -(width as isize) - 7] {
            let row_pitch = stride.unsigned_abs();
            let mut expected = vec![0xAA; row_pitch * height + 9];
            for (y, row) in clip.bytes.chunks(width).enumerate() {
                expected[row_pitch * if stride < 0 { height - 1 - y } else { y }..][..width].copy_from_slice(row);
            }
            let mut rows = vec![0xAA; expected.len()];
            upload_first_frame(&context, &clip).read_plane(0, &mut rows, stride).unwrap();
            assert!(rows == expected, "reading with a stride of {stride}");

            let mut frame = Frame::new(&context, clip.stream.picture, Residence::Host).unwrap();
            frame.plane_mut(0).unwrap().fill(0);
            frame.write_plane(0, &rows[..row_pitch * (height - 1) + width], stride).unwrap();
            assert!(frame.to_packed().unwrap() == clip.bytes, "writing with a stride of {stride}");
        }
    }
}

#[test]
fn writing_to_a_clone_does_not_modify_the_original() {
    let (context, clip) = (shared_context(), make_noise(parse_picture("yuv420p", "20x10"), 1));
    let original = upload_first_frame(&context, &clip);
    let mut clone = original.clone();
    clone.plane_mut(0).unwrap()[0] ^= 1;
    clone.write_plane(2, &[7; 50], 10).unwrap();
    let mut expected = clip.bytes.clone();
    expected[0] ^= 1;
    expected[250..].fill(7);
    assert_eq!(clone.to_packed().unwrap(), expected);
    assert_eq!(original.to_packed().unwrap(), clip.bytes);
    assert_eq!(clone.plane(1).unwrap().as_ptr(), original.plane(1).unwrap().as_ptr());
}

#[test]
fn invalid_sizes_and_planes_are_rejected() {
    let (context, gray) = (shared_context(), parse_picture("gray", "8x4"));
    assert_error(Frame::new(&context, parse_picture("gray", "0x4"), Residence::Host), ErrorKind::Limit, "0x4");
    assert_error(Frame::from_packed(&context, gray, &[0; 31]), ErrorKind::Usage, "32 bytes");
    let mut frame = Frame::new(&context, gray, Residence::Host).unwrap();
    assert_error(frame.plane(1), ErrorKind::Usage, "no plane 1");
    assert_error(frame.write_plane(0, &[0; 32], -7), ErrorKind::Usage, "less than a row");
    assert_error(frame.write_plane(0, &[0; 32], 9), ErrorKind::Usage, "do not fit");
    assert_error(frame.read_plane(0, &mut [0; 32], isize::MIN), ErrorKind::Usage, "do not fit");
    assert_error(frame.to(Residence::Device).unwrap().plane(0), ErrorKind::Usage, "on the device");
}

#[test]
fn the_pool_respects_its_byte_limit() {
    for select_device in [|_: &mut _| (), select_vulkan] {
        let context = context_with(|options| {
            select_device(options);
            options.pool_bytes = 3 << 20;
        });
        let (before, megabyte) = (context.statistics().buffer_bytes, parse_picture("gray", "1024x1024"));
        let frames: Vec<_> = (0..10).map(|_| Frame::new(&context, megabyte, Residence::Host).unwrap()).collect();
        assert_eq!((context.statistics().buffer_bytes - before) >> 12, 10 << 8);
        drop(frames);
        assert_eq!((context.statistics().buffer_bytes - before).next_multiple_of(1 << 20), 3 << 20);
    }
}
