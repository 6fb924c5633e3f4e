# shellcheck shell=bash
# shellcheck disable=SC2034 # .ci/released reads both lists.

# The released commits, oldest first.
releases=(
    539cb460e718d094cea3558ee6d37e59e8d26b19
)

# Their tests that assert what a release does not promise; see "Compatibility" in CONTRIBUTING.md.
# Each needs its reason.
excused=(
    # Compares tables letter for letter, figures included.
    jobs::the_manual_shows_what_its_commands_print
    # Has a batch task retried on the worker where it failed, beside free ones. A broken worker then
    # fails a job that could have run.
    slots::a_task_that_gave_its_slot_back_returns_to_it
)
