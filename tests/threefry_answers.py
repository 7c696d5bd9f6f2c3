"""From the known-answer file of Random123, for threefry4x32 with 13 rounds: key, counter, result."""

KNOWN_ANSWERS = [
    ([0] * 4, [0] * 4, [0x531C7E4F, 0x39491EE5, 0x2C855A92, 0x3D6ABF9A]),
    ([0xFFFFFFFF] * 4, [0xFFFFFFFF] * 4, [0xC4189358, 0x1C9CC83A, 0xD5881C67, 0x6A0A89E0]),
    (
        [0xA4093822, 0x299F31D0, 0x082EFA98, 0xEC4E6C89],
        [0x243F6A88, 0x85A308D3, 0x13198A2E, 0x03707344],
        [0x4AA71D8F, 0x734738C2, 0x431FC6A8, 0xAE6DEBF1],
    ),
]
