//! Runs a user-defined template between two filters, with a formula built node by node in its hole.

use pixjit::{Context, FormulaBuilder, Graph, Module, Options, Result};

fn main() -> Result<()> {
    let context = Context::new(&Options::default())?;
    let module = Module::compile(include_bytes!("modules/bilateral.wgsl"))?;
    context.library().add("bilateral", module.file())?;

    // abs(difference) < $edge
    let mut builder = FormulaBuilder::default();
    let difference = builder.variable("difference", 1)?;
    let edge = builder.parameter("edge")?;
    let distance = builder.apply("abs", &[difference])?;
    let is_similar = builder.apply("<", &[distance, edge])?;
    context.library().define("similar", builder.finish(is_similar)?);

    let text = "nullsrc=s=16x16,format=gray,geq='if(X<8,40,200)+20*random(0)',template=bilateral:weight=@similar,hflip";
    let mut graph = Graph::new(&context, text, &[])?;
    for edge in [0.001, 0.2, 1.0] {
        graph.set_parameter("edge", edge)?;
        println!("edge {edge:5}: {:3?}", &graph.filter(&[])?.plane(0)?[..16]);
    }
    Ok(())
}
