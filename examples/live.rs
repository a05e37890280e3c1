//! Draws each formula that you type, as soon as you have typed it. Try `255*gt(sin(X/4)+cos(Y/2),0)`.

use std::error::Error;
use std::time::Instant;

use pixjit::{Context, Graph, Options};

const SHADES: &[u8] = b" .:-=+*#%@";

fn main() -> Result<(), Box<dyn Error>> {
    let context = Context::new(&Options::default())?;
    let mut graph = Graph::new(&context, "nullsrc=s=72x20,format=gray,geq=lum=0", &[])?;
    for formula in std::io::stdin().lines() {
        let formula = formula?;
        let start = Instant::now();
        match graph.set_option("geq", "lum", &formula).and_then(|()| graph.filter(&[])) {
            Ok(frame) => {
                println!("{:.1?}", start.elapsed());
                let to_shade = |&sample: &u8| char::from(SHADES[usize::from(sample) * SHADES.len() / 256]);
                for row in frame.plane(0)?.chunks(frame.stride(0)) {
                    println!("{}", String::from_iter(row[..frame.picture().width as usize].iter().map(to_shade)));
                }
            }
            Err(error) => eprintln!("{error}"),
        }
    }
    Ok(())
}
