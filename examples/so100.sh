#!/usr/bin/env bash
# From teleop to a fine-tuned policy on an SO-100, one step at a time. Tried on emulated arms only.
# Usage: examples/so100.sh record|train|check|rollout|correct|fine-tune [more flags for the LeRobot command]
# Set the variables below, here or in the environment. For a Koch arm, set ARM=koch.
set -eu
: "${ARM:=so100}" "${FOLLOWER_PORT:=/dev/ttyACM0}" "${LEADER_PORT:=/dev/ttyACM1}"
: "${HF_USER:?Set HF_USER to your name on the Hub}" "${TASK:=Put the cube in the bin}"
: "${CAREFUL:=$HF_USER/careful}" "${ROUGH:=$HF_USER/quick}" "${FIXES:=$HF_USER/rollout_fixes}"

view='type: opencv, width: 640, height: 480, fps: 30, index_or_path'
robot=("--robot.type=${ARM}_follower" "--robot.port=$FOLLOWER_PORT" --robot.id=follower
       "--robot.cameras={front: {$view: 0}, wrist: {$view: 1}}")
teleop=("--teleop.type=${ARM}_leader" "--teleop.port=$LEADER_PORT" --teleop.id=leader)
policy=$HF_USER/policy

step=${1:?Name a step: record, train, check, rollout, correct or fine-tune}
shift
case $step in
record) # It prints the dataset's full name: set CAREFUL to that.
    lerobot-record "${robot[@]}" "${teleop[@]}" "--dataset.repo_id=$CAREFUL" "--dataset.single_task=$TASK" "$@" ;;
train)
    lerobot-ambient mix "--repo_id=$HF_USER/mix" "--target=[$CAREFUL]" "--suboptimal=[$ROUGH]"
    lerobot-train --policy.type=ambient_diffusion "--dataset.repo_id=$HF_USER/mix" "--policy.repo_id=$policy" "$@" ;;
check)
    lerobot-ambient check "--policy.path=$policy" "${robot[@]}" "$@" ;;
rollout)
    lerobot-rollout "--policy.path=$policy" "${robot[@]}" --inference.type=rtc "$@" ;;
correct) # It prints the dataset's full name: set FIXES to that.
    lerobot-rollout "--policy.path=$policy" "${robot[@]}" "${teleop[@]}" --inference.type=rtc \
        --strategy.type=dagger --strategy.record_autonomous=true \
        "--dataset.repo_id=$FIXES" "--dataset.single_task=$TASK" "$@" ;;
fine-tune)
    lerobot-ambient mix "--repo_id=$HF_USER/mix2" "--policy_path=$policy" "--target=[$FIXES]" "--suboptimal=[$CAREFUL]"
    lerobot-train "--policy.path=$policy" "--dataset.repo_id=$HF_USER/mix2" "--policy.repo_id=${policy}2" --steps=10000 "$@" ;;
*)
    echo "Unknown step: $step" >&2
    exit 2 ;;
esac
