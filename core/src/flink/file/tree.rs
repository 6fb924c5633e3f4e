//! `config.yaml`: nested mappings, flattened into dotted keys.
//!
//! The tree is built from the parser's events, because the library's own loader copies what an
//! alias names, refuses repeated keys and forgets line numbers.

use std::collections::BTreeMap;
use std::str::Chars;

use yaml_rust2::parser::{Event, Parser};
use yaml_rust2::scanner::TScalarStyle;

use super::entry::{Content, Entry};
use crate::flink::diagnostic::ConfigError;

const MAX_DEPTH: usize = 64;
/// Aliases and long parent keys let a small file flatten into a huge one.
const MAX_FLATTENED_BYTES: usize = 8 << 20;

type NodeId = usize;

enum Node {
    Leaf(Content),
    List(Vec<NodeId>),
    Mapping(Vec<(NodeId, NodeId)>),
}

#[derive(Default)]
pub(super) struct Tree {
    /// Each node, with its line.
    nodes: Vec<(Node, usize)>,
    anchors: BTreeMap<usize, NodeId>,
    documents: Vec<NodeId>,
}

impl Tree {
    pub(super) fn parse(text: &str) -> Result<Self, ConfigError> {
        let mut parser = Parser::new_from_str(text);
        let mut tree = Self::default();
        tree.documents = tree.read_children(&mut parser, 0)?;
        Ok(tree)
    }

    /// Reads nodes up to the end of the collection or stream that holds them.
    fn read_children(
        &mut self,
        parser: &mut Parser<Chars<'_>>,
        depth: usize,
    ) -> Result<Vec<NodeId>, ConfigError> {
        let mut children = Vec::new();
        loop {
            let (event, mark) = parser.next_token().map_err(|error| {
                let reason = format!("invalid YAML: {}", error.info().escape_debug());
                ConfigError::unreadable(error.marker().line(), reason.replace("\\'", "'"))
            })?;
            check_depth(depth, mark.line())?;
            let (node, anchor) = match event {
                Event::StreamEnd | Event::MappingEnd | Event::SequenceEnd => return Ok(children),
                Event::Scalar(text, TScalarStyle::Plain, anchor, _) => {
                    (Node::Leaf(Content::plain(&text)), anchor)
                }
                Event::Scalar(text, _, anchor, _) => (Node::Leaf(Content::Text(text)), anchor),
                Event::SequenceStart(anchor, _) => {
                    (Node::List(self.read_children(parser, depth + 1)?), anchor)
                }
                Event::MappingStart(anchor, _) => {
                    let items = self.read_children(parser, depth + 1)?;
                    (self.mapping(&items), anchor)
                }
                Event::Alias(anchor) => {
                    let inside =
                        || ConfigError::unreadable(mark.line(), "an alias contains itself");
                    children.push(*self.anchors.get(&anchor).ok_or_else(inside)?);
                    continue;
                }
                _ => continue,
            };
            self.anchors.insert(anchor, self.nodes.len());
            children.push(self.nodes.len());
            self.nodes.push((node, mark.line()));
        }
    }

    /// Merged keys go first, so that the mapping's own keys override them.
    fn mapping(&self, items: &[NodeId]) -> Node {
        let mut pairs: Vec<_> = items.as_chunks().0.iter().map(|&[key, v]| (key, v)).collect();
        pairs.sort_by_key(|&(key, _)| self.text(key) != Some("<<"));
        Node::Mapping(pairs)
    }

    fn text(&self, id: NodeId) -> Option<&str> {
        match &self.nodes[id].0 {
            Node::Leaf(Content::Text(text)) => Some(text),
            _ => None,
        }
    }

    pub(super) fn holds_only_mappings(&self) -> bool {
        let fine = |&id: &NodeId| {
            matches!(self.nodes[id].0, Node::Mapping(_) | Node::Leaf(Content::Empty))
        };
        self.documents.iter().all(fine)
    }

    pub(super) fn holds_a_list(&self) -> bool {
        self.documents.iter().any(|&id| matches!(self.nodes[id].0, Node::List(_)))
    }

    /// The entries of each document, in file order.
    pub(super) fn flatten(&self) -> Result<Vec<Vec<Entry>>, ConfigError> {
        let mut budget = MAX_FLATTENED_BYTES;
        let flatten = |&root| {
            let mut entries = Vec::new();
            self.collect(root, "", 0, &mut budget, &mut entries).map(|()| entries)
        };
        self.documents.iter().map(flatten).collect()
    }

    /// `<<: [*a, *b]` merges each of its mappings, and the first overrides the others.
    fn merge_one_by_one(
        &self,
        (key, value): (NodeId, NodeId),
    ) -> impl Iterator<Item = (NodeId, NodeId)> {
        let (own, merged) = match &self.nodes[value].0 {
            Node::List(items) if self.text(key) == Some("<<") && !items.is_empty() => {
                (None, &items[..])
            }
            _ => (Some(value), &[][..]),
        };
        own.into_iter().chain(merged.iter().rev().copied()).map(move |value| (key, value))
    }

    fn collect(
        &self,
        id: NodeId,
        parent: &str,
        depth: usize,
        budget: &mut usize,
        entries: &mut Vec<Entry>,
    ) -> Result<(), ConfigError> {
        let Node::Mapping(pairs) = &self.nodes[id].0 else { return Ok(()) };
        for (key, value) in pairs.iter().flat_map(|&pair| self.merge_one_by_one(pair)) {
            let line = self.nodes[key].1;
            let key = match self.text(key).unwrap_or_default() {
                "<<" => parent.to_owned(),
                name if parent.is_empty() => name.to_owned(),
                name => format!("{parent}.{name}"),
            };
            check_depth(depth, line)?;
            let cost = size_of::<Entry>() + key.len() + self.text(value).map_or(0, str::len);
            *budget = budget.checked_sub(cost).ok_or_else(|| {
                ConfigError::unreadable(line, "the keys and aliases expand to more than 8 MiB")
            })?;
            let content = match &self.nodes[value].0 {
                Node::Mapping(_) => {
                    self.collect(value, &key, depth + 1, budget, entries)?;
                    continue;
                }
                Node::List(_) => Content::List,
                Node::Leaf(content) => content.clone(),
            };
            entries.push(Entry { key, content, line: Some(line) });
        }
        Ok(())
    }
}

fn check_depth(depth: usize, line: usize) -> Result<(), ConfigError> {
    if depth > MAX_DEPTH {
        return Err(ConfigError::unreadable(line, format!("nested more than {MAX_DEPTH} deep")));
    }
    Ok(())
}
