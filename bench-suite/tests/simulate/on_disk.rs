//! Files that are compressed, zipped or cut into parts.

use std::io::{Cursor, Write};

use flate2::Compression;
use flate2::write::GzEncoder;
use zip::ZipWriter;
use zip::write::SimpleFileOptions;

use crate::command::{Folder, job, numbers, warnings};

const FIRST: &[u8] = include_bytes!("files/what-if/eventlog_v2_toy/events_1_toy");
const SECOND: &[u8] = include_bytes!("files/what-if/eventlog_v2_toy/events_2_toy");
const FIGURES: [&str; 3] = ["tasks", "workers", "makespan_ms"];
const WHOLE: [u64; 3] = [24, 1, 120_000];

type Files<'a> = [(&'a str, &'a [u8])];

fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::best());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

fn zip(files: &Files<'_>) -> Vec<u8> {
    let mut zip = ZipWriter::new(Cursor::new(Vec::new()));
    for (name, bytes) in files {
        zip.start_file(*name, SimpleFileOptions::default()).unwrap();
        zip.write_all(bytes).unwrap();
    }
    zip.finish().unwrap().into_inner()
}

#[test]
fn the_parts_of_a_rolling_log_are_one_application() {
    let [status, first, second] =
        ["appstatus_toy", "events_1_toy", "events_2_toy"].map(|it| format!("eventlog_v2_toy/{it}"));
    for files in [
        "eventlog_v2_toy".into(),
        format!("{status} {first} {second}"),
        format!("{second} {first}"),
    ] {
        let run = Folder::samples().run(&files);
        assert_eq!((numbers(&run, FIGURES), warnings(&run)), (WHOLE, String::new()), "{files}");
    }
    assert!(warnings(&Folder::samples().run(&second)).contains("lacks its start"));
    assert!(Folder::samples().refusal(&status).contains("name the folder"));
    assert!(Folder::samples().refusal(".").contains("not parts of one log"));
    assert!(
        Folder::samples()
            .refusal(&format!("eventlog_v2_toy --report {second}"))
            .contains("replace an input")
    );
}

#[test]
fn parts_are_read_in_the_order_of_their_names() {
    let packed = zstd::encode_all(SECOND, 1).unwrap();
    let cases: [(&Files<'_>, &str); 4] = [
        (
            &[
                ("events_10_a.zstd", &packed),
                ("events_9_a", FIRST),
                (".events_9_a.crc", b"crc"),
                ("events_11_a", b""),
            ],
            "",
        ),
        (&[("eventlog", SECOND), ("eventlog-2024-05-01--13-30.gz", &gzip(FIRST))], ""),
        (&[("events_1_a", FIRST), ("events_3_a", SECOND)], "lacks part 2"),
        (
            &[("events_1_a", b"stale"), ("events_2_a.compact", FIRST), ("events_3_a", SECOND)],
            "compacted",
        ),
    ];
    for (files, warning) in cases {
        let folder = files
            .iter()
            .fold(Folder::samples(), |it, (name, bytes)| it.and(&format!("log/{name}"), bytes));
        let folder = folder.and("log.zip", zip(files));
        for run in ["log", "log.zip"].map(|name| folder.run(name)) {
            assert_eq!(numbers(&run, FIGURES), WHOLE, "{}", files[0].0);
            assert!(
                warnings(&run).contains(warning) && warnings(&run).is_empty() == warning.is_empty()
            );
        }
    }
}

#[test]
fn each_kind_of_compression_is_read() {
    let samples = Folder::samples();
    for name in ["toy.gz", "toy.zip", "toy.lz4", "toy.snappy"] {
        assert_eq!(numbers(&samples.run(name), FIGURES), [8, 1, 40_000], "{name}");
    }
    let lz4 = |bytes: &[u8]| {
        let mut encoder = lz4_flex::frame::FrameEncoder::new(Vec::new());
        encoder.write_all(bytes).unwrap();
        encoder.finish().unwrap()
    };
    let snappy = |bytes: &[u8]| {
        let mut encoder = snap::write::FrameEncoder::new(Vec::new());
        encoder.write_all(bytes).unwrap();
        encoder.into_inner().unwrap()
    };
    for pack in [gzip, lz4, snappy] {
        assert_eq!(
            numbers(&Folder::with([FIRST, SECOND].map(pack).concat()).run(""), FIGURES),
            WHOLE
        );
    }
    let own = gzip(job("batch", &["name = 'a', parallelism = 3"]).as_bytes());
    assert_eq!(
        Folder::with(zip(&[("a/b.gz", &own), ("__MACOSX/a/._b.gz", b"x")])).run("")["tasks"],
        3
    );
}

#[test]
fn java_streams_may_be_joined_or_cut_off_but_not_damaged() {
    let samples: [&[u8]; 2] =
        [include_bytes!("files/what-if/toy.lz4"), include_bytes!("files/what-if/toy.snappy")];
    for packed in samples {
        assert_eq!(Folder::with([packed, packed].concat()).run("")["tasks"], 16);
        let cut = Folder::with([packed, &packed[..100]].concat()).run("");
        assert!(cut["tasks"] == 8 && warnings(&cut).contains("cut off"));
    }
    let mut flipped = samples[0].to_vec();
    flipped[40] ^= 1;
    assert!(Folder::with(flipped).refusal("").contains("the lz4 data is damaged"));
}

#[test]
fn what_unpacks_without_end_is_refused() {
    let event = format!("{{\"Event\": \"x\"}}{}", "\n".repeat(1 << 20));
    let bomb = zstd::encode_all(event.as_bytes(), 1).unwrap().repeat(10_000);
    let nested = (0..5).fold(FIRST.to_vec(), |inner, _| zip(&[("again", &inner)]));
    for (content, cause) in
        [(zip(&[("a", &gzip(&bomb))]), "times its size"), (nested, "at most 4 times over")]
    {
        let message = Folder::with(content).refusal("");
        assert!(message.contains(cause), "{message}");
    }
}

#[test]
fn a_job_file_of_too_many_inline_tables_is_refused() {
    let file = format!("slotwheel-job = 1\nvertex = [{}]", "{a=1},".repeat(700_000));
    assert!(Folder::with(file).refusal("").contains("too many tables"));
}

#[test]
fn a_long_job_file_is_read_in_pieces() {
    let vertex = |id| {
        let (note, before) = ("x".repeat(400_000), id - 1);
        format!(
            "# {note}\n[[vertex]]\nname = 'v{id}'\nparallelism = 1\ntask-time = '1s'\n[[vertex.inputs]]\nfrom = 'v{before}'\n"
        )
    };
    let first = "slotwheel-job = 1\ntype = 'batch'\n[[ 'vertex' ]]\nname = 'v0'\nparallelism = 2\ntask-time = '1s'\n";
    let config = "[config]\ntaskmanager.numberOfTaskSlots = 1\njobmanager.scheduler = 'Default'\n";
    let file = [
        first.into(),
        String::from_iter((1..5).map(vertex)),
        config.into(),
        String::from_iter((5..9).map(vertex)),
    ]
    .concat();
    let run = Folder::with(&file).run("");
    assert_eq!((numbers(&run, FIGURES), &run["scheduler"]), ([10, 2, 9000], &"Default".into()));
    let message = Folder::with(file.replace("name = 'v8'", "nom = 'v8'")).refusal("");
    assert!(message.contains("line 61: unknown field `nom`"), "{message}");
}
