//! Encodes stereoscopic and 360° side data as the MOV boxes of the Spherical Video V2 specification.

use serde_json::Value;

use super::mov::{encode_box, encode_leaf, encode_words};

/// The box for an entry of ffprobe's `side_data_list`, or `None` if it describes no layout that the boxes can hold.
pub fn encode_projection_box(entry: &Value) -> Option<Vec<u8>> {
    match entry["side_data_type"].as_str()? {
        "Stereo 3D" if entry["inverted"] == 0 => {
            let mode = ["2D", "top and bottom", "side by side"].iter().position(|name| entry["type"] == *name)?;
            Some(encode_box(b"st3d", &[vec![0, 0, 0, 0, mode as u8]]))
        }
        "Spherical Mapping" => {
            let projection = match entry["projection"].as_str()? {
                "equirectangular" => encode_leaf(b"equi", &[0; 5]),
                "cubemap" => encode_leaf(b"cbmp", &[0, 0, entry["padding"].as_u64().unwrap_or(0) as u32]),
                _ => return None,
            };
            // The angles are degrees, in 16.16 fixed point.
            let [yaw, pitch, roll] =
                ["yaw", "pitch", "roll"].map(|key| (entry[key].as_i64().unwrap_or(0) << 16) as u32);
            let pose = encode_leaf(b"prhd", &[0, yaw, pitch, roll]);
            let header = encode_box(b"svhd", &[encode_words(&[0]), b"pixjit\0".into()]);
            Some(encode_box(b"sv3d", &[header, encode_box(b"proj", &[pose, projection])]))
        }
        _ => None,
    }
}
