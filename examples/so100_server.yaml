# lerobot-policy-server --config_path=examples/so100_server.yaml
# The features are those of examples/so100.sh. A Koch arm's are the same.
deployment: arm
semantics: joints
model:
  repo_or_path: me/policy
  device: cuda
execution:
  supported_modes: [rtc_guided]
  action_fps: 30
zenoh:
  listen_endpoints: [tcp/127.0.0.1:7447] # For another machine, an address on a network that you trust.
features:
  - name: observation.state
    shape: [6]
    dtype: float32
    semantics: joints
    names: &joints [shoulder_pan.pos, shoulder_lift.pos, elbow_flex.pos, wrist_flex.pos, wrist_roll.pos, gripper.pos]
  - {name: observation.images.front, shape: [480, 640, 3], dtype: uint8, kind: rgb, semantics: joints}
  - {name: observation.images.wrist, shape: [480, 640, 3], dtype: uint8, kind: rgb, semantics: joints}
action_feature: {name: action, shape: [6], dtype: float32, semantics: joints, names: *joints}
