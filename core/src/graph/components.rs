//! Strongly connected components, by Tarjan's algorithm with an explicit stack.

use super::lists::Lists;

const UNSET: u32 = u32::MAX;

/// Labels each of `0..nodes` with one member of its component.
pub(super) fn components(nodes: usize, arcs: &[(u32, u32)]) -> Vec<u32> {
    let successors = Lists::group(nodes, arcs.iter().copied());
    let mut labels = vec![UNSET; nodes];
    // For each node seen, the lowest place in `open` that it is known to reach.
    let mut lowest = vec![UNSET; nodes];
    // Nodes seen whose component is not complete.
    let mut open = Vec::new();
    // The depth-first path: each node, its place in `open`, and its successors still to try.
    let mut path = Vec::new();

    for root in 0..nodes {
        let mut entering = (lowest[root] == UNSET).then_some(root);
        loop {
            if let Some(node) = entering.take() {
                lowest[node] = open.len() as u32;
                path.push((node, open.len(), successors.get(node)));
                open.push(node);
            }
            let Some(&mut (node, place, ref mut untried)) = path.last_mut() else { break };
            match untried.first().map(|&next| next as usize) {
                // It stays untried, so as to be looked at again on the way back.
                Some(next) if lowest[next] == UNSET => entering = Some(next),
                Some(next) => {
                    if labels[next] == UNSET {
                        lowest[node] = lowest[node].min(lowest[next]);
                    }
                    *untried = &untried[1..];
                }
                None => {
                    if lowest[node] as usize == place {
                        open.drain(place..).for_each(|member| labels[member] = node as u32);
                    }
                    path.pop();
                }
            }
        }
    }
    labels
}
