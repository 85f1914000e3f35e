"""Six servos behind a pseudo-terminal, which speak Feetech's protocol 1 or Dynamixel's protocol 2."""

import os
import threading
import time
import tty

import numpy as np
import rustypot

PING, READ, WRITE, SYNC_READ, SYNC_WRITE = 1, 2, 3, 0x82, 0x83


def crc16(data):
    crc = 0
    for byte in data:
        crc ^= byte << 8
        for _ in range(8):
            crc = (crc << 1 ^ 0x8005 * (crc >> 15)) & 0xFFFF
    return crc.to_bytes(2, "little")


class Bus:
    """Attributes:
    position: (6,), in ticks.
    commands: Each goal (6,) that was sent to all the servos, with its time.
    writes: How many packets wrote to any register.
    hand: If set, gives how far (6,) a person moves the arm before each reading.
    """

    def __init__(self, models):
        numbers, definitions = zip(*map(rustypot.find_model, models), strict=True)
        self.register, self.width = definitions[0].register, 1 if models[0].startswith("sts") else 2
        self.memory = {servo: bytearray(1024) for servo in range(1, 7)}
        for servo, number in enumerate(numbers, 1):
            self._set(servo, "model_number", number)
            self._set(servo, "max_position_limit", 4095)
        self.position, self.commands, self.writes, self.hand = np.full(6, 2048.0), [], 0, None
        self._master, self._slave = os.openpty()
        tty.setraw(self._slave)
        self.port = os.ttyname(self._slave)
        threading.Thread(target=self._serve, daemon=True).start()

    def _set(self, servo, name, value):
        place = self.register(name)
        self.memory[servo][place.addr : place.addr + place.size] = int(value).to_bytes(
            place.size, "little", signed=True
        )

    def _serve(self):
        with open(self._master, "rb", closefd=False) as line:
            while True:
                head = line.read(4 if self.width == 1 else 7)
                body = line.read(int.from_bytes(head[-self.width :], "little"))
                self._answer(head[-self.width - 1], body[0], body[1 : -self.width])

    def _answer(self, servo, instruction, data):
        width = self.width
        address, size = (int.from_bytes(data[start : start + width], "little") for start in (0, width))
        self.writes += instruction in (WRITE, SYNC_WRITE)
        if instruction in (READ, SYNC_READ):
            if self.hand and address == self.register("present_position").addr:
                self.position = (self.position + self.hand()).clip(0, 4095)
            for own in data[2 * width :] or [servo]:
                self._set(own, "present_position", round(self.position[own - 1]))
                self._reply(own, self.memory[own][address : address + size])
        elif instruction == SYNC_WRITE:
            rows = [data[start : start + size + 1] for start in range(2 * width, len(data), size + 1)]
            for row in rows:
                self.memory[row[0]][address : address + size] = row[1:]
            if address == self.register("goal_position").addr:
                goal = np.array([int.from_bytes(row[1:], "little", signed=True) for row in sorted(rows)])
                self.commands.append((goal, time.monotonic()))
                self.position += 0.5 * (goal - self.position)
        else:
            if instruction == WRITE:
                self.memory[servo][address : address + len(data) - width] = data[width:]
            self._reply(servo, self.memory[servo][:3] if (instruction, width) == (PING, 2) else b"")

    def _reply(self, servo, data):
        if self.width == 1:
            body = bytes([servo, len(data) + 2, 0, *data])
            packet = b"\xff\xff" + body + bytes([~sum(body) & 0xFF])
        else:
            packet = b"\xff\xff\xfd\x00" + bytes([servo, len(data) + 4, 0, 0x55, 0, *data])
            packet += crc16(packet)
        os.write(self._master, packet)
