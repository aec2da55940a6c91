"""Finding, decoding and sampling videos."""

from vhash_jax.video.finding import ENDINGS, Found, find_videos
from vhash_jax.video.flow import flow_picture
from vhash_jax.video.images import IMAGE_ENDINGS, read_image
from vhash_jax.video.reading import Clip, Frame, Info, iter_frames, probe, read_frames
from vhash_jax.video.sampling import Sampling
from vhash_jax.video.sources import InMemory, Source
from vhash_jax.video.synthetic import write_synthetic
from vhash_jax.video.writing import write_video

__all__ = [
    "ENDINGS",
    "IMAGE_ENDINGS",
    "Clip",
    "Found",
    "Frame",
    "InMemory",
    "Info",
    "Sampling",
    "Source",
    "find_videos",
    "flow_picture",
    "iter_frames",
    "probe",
    "read_frames",
    "read_image",
    "write_synthetic",
    "write_video",
]
