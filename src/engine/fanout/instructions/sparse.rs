//! Keeps the lines of an index that name files which a sparse checkout leaves out.

use super::{INDEX_HEADING, Indexes};
use crate::base::limits;
use crate::engine::fanout::Fanout;
use crate::engine::fanout::item::Kind;
use crate::engine::resource::Lowering;

/// Each such line stays below the line that it follows in the client's present index.
pub(super) fn keep_lines(fanout: &Fanout, indexes: &mut Indexes, cx: &Lowering) {
    let reader = cx.sources.reader;
    let left_out = reader.checkout.map(|checkout| &checkout.unsettled.left_out).filter(|all| !all.is_empty());
    let Some((left_out, &any_item)) = left_out.zip(fanout.live.first()) else { return };
    let is_left_out = |line: &str| {
        let file = line.strip_suffix('`').and_then(|line| line.rsplit_once("`: `"));
        file.is_some_and(|(_, file)| left_out.contains(&cx.scope.root.join(file)))
    };
    for (at, target) in fanout.targets.iter().enumerate() {
        let mut own = target.places(Kind::Instructions).filter(|place| place.is_own);
        let Some(saved) = own.find_map(|place| {
            let bytes = reader.bytes(&place.path, limits::TEXT_BYTES).ok()??;
            let text = String::from_utf8_lossy(&bytes).replace("\r\n", "\n");
            Some(text.rsplit_once(INDEX_HEADING)?.1.to_owned())
        }) else {
            continue;
        };
        let mut end = INDEX_HEADING.len();
        for line in saved.lines().take_while(|line| line.starts_with("- ")) {
            let known = indexes.get(&at).and_then(|(_, index)| index.find(&format!("\n{line}\n")));
            if let Some(start) = known {
                end = start + line.len() + 2;
            } else if is_left_out(line) {
                let (_, index) = indexes.entry(at).or_insert_with(|| (any_item, INDEX_HEADING.to_owned()));
                index.insert_str(end, &format!("{line}\n"));
                end += line.len() + 1;
            }
        }
    }
}
