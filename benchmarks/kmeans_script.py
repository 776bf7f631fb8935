"""What people run today: `python kmeans_script.py OUTPUT_FOLDER IMAGE...`."""

import sys
from pathlib import Path

import imageio.v3 as iio
import numpy as np
from sklearn.cluster import KMeans

if __name__ == "__main__":
    for path in map(Path, sys.argv[2:]):
        image = iio.imread(path)
        model = KMeans(8, n_init=1, random_state=0).fit(image.reshape(-1, 3).astype(np.float32))
        picture = model.cluster_centers_.round().astype(np.uint8)[model.labels_]
        iio.imwrite(Path(sys.argv[1], path.stem + ".png"), picture.reshape(image.shape))
