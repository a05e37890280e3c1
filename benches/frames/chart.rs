//! A bar chart of ratios, as SVG.

/// The x coordinate of `ratio`, on a logarithmic scale.
fn ratio_to_x(ratio: f64) -> f64 {
    540.0 + 110.0 * ratio.log10()
}

pub fn render_svg(title: &str, bars: &[(String, f64)]) -> String {
    let bottom = 40 + 20 * bars.len();
    let mut svg = format!(
        r#"<svg xmlns="http://www.w3.org/2000/svg" width="900" height="{}" font-family="sans-serif" font-size="12">
<rect width="100%" height="100%" fill="white"/><text x="10" y="22" font-size="15">{title}</text>
"#,
        bottom + 24
    );
    for ratio in [1.0, 10.0, 100.0, 1000.0] {
        let x = ratio_to_x(ratio);
        svg += &format!(r#"<path d="M{x} 36V{bottom}" stroke="silver"/>"#);
        svg += &format!("<text x=\"{x}\" y=\"{}\" text-anchor=\"middle\">{ratio}×</text>\n", bottom + 14);
    }
    for ((name, ratio), y) in bars.iter().zip((50..).step_by(20)) {
        let baseline_x = ratio_to_x(1.0);
        let end_x = ratio_to_x(*ratio);
        let colour = if *ratio < 1.0 { "firebrick" } else { "steelblue" };
        svg += &format!(r#"<path d="M{baseline_x} {y}H{end_x:.0}" stroke="{colour}" stroke-width="14"/>"#);
        svg += &format!(r#"<text x="490" y="{}" text-anchor="end_x">{name}</text>"#, y + 4);
        svg += &format!("<text x=\"{:.0}\" y=\"{}\">{ratio:.1}</text>\n", end_x.max(baseline_x) + 5.0, y + 4);
    }
    svg + "</svg>\n"
}
