# A line for each way in which the runs of `simulate --json` in $new break a reader of those in $old.

# Positions in lists are left out, since a list may be longer or shorter.
def all_keys: [paths | map(strings) | join(".")] | unique;
def states: [.state, (.jobs[]? | .state)];

if ($old | length) == 0 or ($old | length) != ($new | length) then
  "\($old | length) runs have become \($new | length)"
else
  range($old | length) as $run
  | [$old[$run], $new[$run]] as [$before, $after]
  | (($before | all_keys) - ($after | all_keys) | "the key \(.[]) is gone"),
    (select(($before | states) != ($after | states))
      | "the states \($before | states) have become \($after | states)")
  | "run \($run + 1): \(.)"
end
