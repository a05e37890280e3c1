//! Calls of the functions in users' modules, which only the device can evaluate.

use super::Term;
use super::vectors::type_name;
use crate::expr::{Dag, ExternalFunction};
use crate::{Error, ErrorKind, Result};

pub(super) fn call<'d>(
    dag: &'d Dag,
    function: &ExternalFunction,
    module_name: &str,
    arguments: &[Term<'d>],
) -> Result<Term<'d>> {
    let signature = function.signature.as_ref().map_err(Error::clone)?;
    if !signature.arguments.iter().map(|shape| shape.components).eq(arguments.iter().map(Term::len)) {
        let name = &function.callee.name;
        let actual = arguments.iter().map(|term| type_name(term)).collect::<Vec<_>>().join(", ");
        let message = format!("the arguments ({actual}) do not match: {module_name} has `{name}{signature}`");
        return Err(Error::new(ErrorKind::Text, message));
    }
    let arguments = signature.arguments.iter().zip(arguments);
    let scalars = arguments.flat_map(|(shape, term)| term.iter().map(|&component| shape.convert(component)));
    let result = signature.result.expect("a module exports only functions with a result");
    Ok(dag.call(&function.callee, scalars, result).collect())
}
