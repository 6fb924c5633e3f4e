//! How the cost of each call grows with the parts of a pool that it does not touch.

mod calls;
mod scene;

use anyhow::{Context, Result, ensure};
use slotwheel::Mode;

use crate::callgrind;
use calls::CALLS;
use scene::{Scene, Size};

const MOST_GROWTH: f64 = 3.0;
const FACTOR: usize = 100;

const MODES: [(&str, Mode); 2] = [("on-request", Mode::OnRequest), ("declared", Mode::Declared)];
const BASE: Size = Size { clients: 100, waiters: 100, profiles: 10, workers: 100 };
const GROWN: [(&str, Size); 4] = [
    ("clients", Size { clients: FACTOR * BASE.clients, ..BASE }),
    ("waiters", Size { waiters: FACTOR * BASE.waiters, ..BASE }),
    ("profiles", Size { profiles: FACTOR * BASE.profiles, ..BASE }),
    ("workers", Size { workers: FACTOR * BASE.workers, ..BASE }),
];

/// Prints the table, and says whether all of it holds. `names` narrows it to some modes, columns
/// or calls.
pub(crate) fn check(names: &[&str]) -> Result<bool> {
    let known = [&names_of(&MODES)[..], &names_of(&GROWN), &names_of(&CALLS)].concat();
    for name in names {
        ensure!(known.contains(name), "no such name as {name:?} among {}", known.join(", "));
    }
    let (columns, calls) = (chosen(&GROWN, names), chosen(&CALLS, names));
    let mut all_hold = true;
    for mode in chosen(&MODES, names) {
        let count = |size: &str| {
            let counts = callgrind::run(&[&["--scene", mode, size], &calls[..]].concat())?;
            ensure!(counts.len() == calls.len(), "{mode}, {size}: some calls were not counted");
            Ok(counts)
        };
        let base = count("base")?;
        let grown = columns.iter().map(|size| count(size)).collect::<Result<Vec<_>>>()?;

        let headings = String::from_iter(columns.iter().map(|column| format!(" {column:>9}")));
        println!("\n{mode:<16} {:>8}{headings}", "base");
        for (row, call) in calls.iter().enumerate() {
            let ratios = Vec::from_iter(grown.iter().map(|counts| counts[row] / base[row]));
            let holds = ratios.iter().all(|&ratio| ratio <= MOST_GROWTH);
            let cells = String::from_iter(ratios.iter().map(|ratio| format!(" {ratio:>8.2}x")));
            let verdict = if holds { "ok" } else { "GROWS" };
            println!("{call:<16} {:>8.0}{cells}  {verdict}", base[row]);
            all_hold &= holds;
        }
    }
    Ok(all_hold)
}

/// The side that runs under callgrind: builds one pool, and ends a count for each call.
pub(crate) fn perform(mode: &str, size: &str, calls: &[&str]) -> Result<()> {
    let size = if size == "base" { BASE } else { find(&GROWN, size)? };
    let mut scene = Scene::new(find(&MODES, mode)?, size)?;
    for &name in calls {
        callgrind::end_count(find(&CALLS, name)?(&mut scene).context(name.to_owned())?);
        scene.check_is_undisturbed().context(name.to_owned())?;
    }
    Ok(())
}

fn names_of<T>(list: &[(&'static str, T)]) -> Vec<&'static str> {
    list.iter().map(|&(name, _)| name).collect()
}

/// Those of `list` that are named, or all if none is.
fn chosen<T>(list: &[(&'static str, T)], names: &[&str]) -> Vec<&'static str> {
    let mut chosen = names_of(list);
    if chosen.iter().any(|name| names.contains(name)) {
        chosen.retain(|name| names.contains(name));
    }
    chosen
}

fn find<T: Copy>(list: &[(&str, T)], name: &str) -> Result<T> {
    let found = list.iter().find(|(known, _)| *known == name);
    Ok(found.with_context(|| format!("no such name as {name:?}"))?.1)
}
