//! The tree of bitmaps, through `WorkerSet`, which is nothing else.
//!
//! Under loom a leaf has two members and a summary four leaves, with one more level above.

use slotwheel::placement::WorkerSet;
use slotwheel::sync::AtomicBool;
use slotwheel::sync::Ordering::{Acquire, SeqCst};
use slotwheel_loom::{race, race3};

use crate::new_model;

fn set_of(members: &[usize]) -> WorkerSet {
    let set = WorkerSet::default();
    (0..10).for_each(|member| set.set(member, members.contains(&member)));
    set
}

fn members(set: &WorkerSet) -> Vec<usize> {
    let mut members = Vec::new();
    set.find_from(0, |member| {
        members.push(member);
        None::<()>
    });
    members
}

/// Gives the first member, which is `member` unless a lower one is there too.
fn insert_and_find(set: &WorkerSet, member: usize) -> usize {
    set.set(member, true);
    set.find_from(0, Some).expect("a member whose insert has returned is found")
}

/// Clearing a summary bit and rechecking afterwards would hide the new member meanwhile.
#[test]
fn clearing_a_summary_hides_no_member() {
    for (member, relation) in [(1, "leaf"), (2, "summary"), (8, "root")] {
        let name = format!("remove against insert under the same {relation}");
        new_model(name).reaches([0, member], move || {
            let set = set_of(&[0]);
            let ((), found) = race(|| set.set(0, false), || insert_and_find(&set, member));
            assert_eq!(members(&set), [member]);
            found
        });
    }
}

/// The thread that set a lower bit may have stalled before the higher ones.
#[test]
fn an_insert_does_not_trust_a_stalled_one() {
    new_model("two inserts in one leaf").reaches([(0, 0), (0, 1)], || {
        let set = set_of(&[]);
        race(|| insert_and_find(&set, 0), || insert_and_find(&set, 1))
    });
    new_model("two inserts of one member").reaches([(1, 1)], || {
        let set = set_of(&[]);
        race(|| insert_and_find(&set, 1), || insert_and_find(&set, 1))
    });
}

/// A stalled clear must not succeed after the member has come, gone and come again.
#[test]
fn a_stalled_clear_meets_a_later_one() {
    new_model("remove against insert, remove and insert").reaches([0, 1], || {
        let set = set_of(&[0]);
        let churn = || {
            set.set(1, true);
            set.set(1, false);
            insert_and_find(&set, 1)
        };
        let ((), found) = race(|| set.set(0, false), churn);
        assert_eq!(members(&set), [1]);
        found
    });
}

#[test]
fn two_clears_against_an_insert() {
    new_model("two removes against an insert").reaches([0, 1], || {
        let set = set_of(&[0, 2]);
        let (.., found) =
            race3(|| set.set(0, false), || set.set(2, false), || insert_and_find(&set, 1));
        assert_eq!(members(&set), [1]);
        found
    });
}

/// This is how a cell's bit comes to agree with its word: whoever clears the bit then reads the word.
/// The kernel's read is `SeqCst`, which a model never lets see a stale value, so here it is weaker.
#[test]
fn a_remove_that_undoes_an_insert_sees_what_came_before_it() {
    new_model("remove and read against write and insert").reaches([false, true], || {
        // The other member keeps the leaf from emptying, since a prune would order the threads.
        let (set, is_free) = (set_of(&[0, 1]), AtomicBool::new(false));
        let free = || {
            is_free.store(true, SeqCst);
            set.set(0, true);
        };
        let unlist = || {
            set.set(0, false);
            is_free.load(Acquire)
        };
        let ((), puts_it_back) = race(free, unlist);
        assert!(puts_it_back || members(&set) == [0, 1], "a free cell is hidden");
        puts_it_back
    });
}
