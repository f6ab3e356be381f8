"""Points on the globe, from a column of latitudes and one of longitudes."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from knnframe.errors import option
from knnframe.features.column import Column
from knnframe.features.encoders.base import Encoder
from knnframe.features.encoders.numbers import NumberEncoder
from knnframe.names import unused_name

_EARTH_RADIUS_KM = 6371.0088


@dataclass(frozen=True, eq=False)
class PlaceEncoder(Encoder):
    """Puts a place in space, in km: the straight line between two grows with their great circle."""

    latitude: NumberEncoder
    longitude: NumberEncoder
    is_rigid = is_exact = True
    width = 3

    @classmethod
    def claims(cls, column: Column) -> bool:
        """Only the user can say that two columns are a place."""
        return False

    @classmethod
    def of(cls, latitude: Column, longitude: Column) -> Self:
        name = unused_name("place", latitude.frame.columns)
        return cls(name, NumberEncoder.learn(latitude), NumberEncoder.learn(longitude))

    def encode(self, *columns: Column) -> np.ndarray:
        north = _radians(self.latitude, columns[0], "latitude", 90)
        east = _radians(self.longitude, columns[1], "longitude", 180)
        across = np.cos(north)
        points = np.column_stack([across * np.cos(east), across * np.sin(east), np.sin(north)])
        points[np.isnan(east)] = np.nan
        # To a micrometre, so that 180° east and west, or all longitudes of a pole, are one point.
        return (points * _EARTH_RADIUS_KM).round(9) + 0.0

    def written(self, *columns: Column) -> pd.Series:
        degrees = self.latitude.encode(columns[0]), self.longitude.encode(columns[1])
        return pd.Series(list(map(tuple, np.column_stack(degrees).tolist())), dtype=object)

    @property
    def sources(self) -> tuple[Hashable, ...]:
        return self.latitude.name, self.longitude.name

    @property
    def treatment(self) -> str:
        return f"place at {self.latitude.name} and {self.longitude.name}, in km"

    def shown(self, encoded: np.ndarray | float) -> object:
        x, y, z = np.ravel(encoded)
        angles = np.degrees([np.arctan2(z, np.hypot(x, y)), np.arctan2(y, x)])
        return f"({angles[0]:.4f}, {angles[1]:.4f})"


def _radians(encoder: NumberEncoder, column: Column, noun: str, most: int) -> np.ndarray:
    degrees = encoder.encode(column)
    if (is_outside := np.abs(degrees) > most).any():
        raise column.refusal(
            is_outside,
            f"is not a {noun}, which lies from -{most} to {most} degrees. Correct the cell, and "
            f"check that {option('place')} names the latitude first.",
        )
    return np.radians(degrees)
