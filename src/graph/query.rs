//! Queries about the filters and options that a graph's text names.

use super::Script;

impl Script {
    /// Whether the graph contains a filter with this name.
    pub fn has_filter(&self, filter: &str) -> bool {
        self.nodes.iter().any(|node| node.name == filter)
    }

    /// The unescaped values that instances of `filter` give to `option`, by name, alias or position. `option` is the
    /// first name in the manual. Defaults are not included.
    ///
    /// ```
    /// let script = pixjit::Script::parse("scale=80:-2[w];[w]scale=width='iw/2':h=ih")?;
    /// assert!(script.option_values("scale", "w").eq(["80", "iw/2"]));
    /// assert!(script.has_filter("scale") && !script.has_filter("w"));
    /// # Ok::<(), pixjit::Error>(())
    /// ```
    pub fn option_values(&self, filter: &str, option: &str) -> impl Iterator<Item = &str> {
        let options = self.nodes.iter().filter(move |node| node.name == filter).flat_map(|node| &node.options);
        options.filter(move |(name, _)| name == option).map(|(_, value)| value.as_str())
    }
}
