//! `ctrl new customer`

use crate::base::style::{GOOD, paint, strip_control};
use crate::cli::context::Context;
use crate::cli::reply::{Outcome, Reply};
use crate::services::context::NewCustomer;

/// Create a customer, whose instructions load only in that customer's folders
#[derive(clap::Args)]
pub(in crate::cli) struct Args {
    /// The name of its folder in customers/
    slug: String,
    /// Its name in the instructions
    #[arg(long)]
    name: Option<String>,
    /// A folder that holds one of its projects; may be repeated
    #[arg(long = "path", value_name = "DIR")]
    paths: Vec<String>,
}

pub(in crate::cli) fn run(Args { slug, name, paths }: Args, context: &Context) -> Outcome {
    let machine = &context.machine;
    let customer =
        NewCustomer { slug, name, folders: paths.iter().map(|path| machine.absolute(path)).collect() };
    let created = customer.create(machine, &crate::cli::common::dotfiles::dotfiles(context)?)?;
    let created: Vec<_> = created.iter().map(|path| machine.abbreviate(path)).collect();
    let mut text: String =
        created.iter().map(|path| format!("{} {}\n", paint(GOOD, "created"), strip_control(path))).collect();
    text += if paths.is_empty() {
        "List the customer's folders in .projects, and write its instructions.\n"
    } else {
        "Write its instructions. `ctrl context --instructions` in a project shows what an agent gets.\n"
    };
    Ok(Reply::report(text).field("created", created))
}
