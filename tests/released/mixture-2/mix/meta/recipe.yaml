repo_id: me/mix
target:
- repo_id: local/a
  root: ../../a
suboptimal:
- repo_id: local/b
  root: ../../b
  sigma_min: 0.25
