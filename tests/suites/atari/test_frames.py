import numpy as np
from ale_py import roms

from farroom_suites.envs.atari.frames import _NTSC_GREYS, FrameProcessor, TiledFrameProcessor
from farroom_suites.envs.atari.games import load_emulator

GREYS = np.frombuffer(_NTSC_GREYS, np.uint8).repeat(2)


def test_redoing_changed_tiles_gives_the_frames_of_whole_screens():
    rng = np.random.default_rng(0)
    frames = np.zeros((2, 3, 84, 84), np.uint8)
    plain, tiled = FrameProcessor((210, 160), frames[0]), TiledFrameProcessor((210, 160), frames[1])
    for changes in (1, 0, 5, 200, 400_000, 1, 30):
        tiled.screens.put(rng.integers(tiled.screens.size, size=changes), 2 * rng.permutation(128))
        plain.screens[:] = GREYS[tiled.screens]
        plain.update()
        tiled.update()
        assert np.array_equal(*frames)


def test_the_table_of_greys_is_the_emulators_for_every_colour():
    ale, seen = load_emulator(roms.get_rom_path("star_gunner")), set()
    for frame in range(300):
        ale.act(frame // 8 % 18)
        assert np.array_equal(GREYS[ale.getScreen()], ale.getScreenGrayscale())
        seen.update(np.bincount(ale.getScreen().ravel()).nonzero()[0])
    assert len(seen) == 128
