# One dataset with good and bad episodes is two sources. add_jitter.py makes this one from lerobot/pusht_keypoints.
repo_id: me/pusht_jitter
target_share: 0.5
target:
  - root: outputs/pusht_jitter/data
    episodes: "0-19"
suboptimal:
  - root: outputs/pusht_jitter/data
    episodes: "20-205"
