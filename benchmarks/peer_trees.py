"""Other ways to score a LightGBM booster. Each returns a function of float32 rows, after compiling if it must."""

from functools import partial

import numpy as np


def plain(booster, folder, threads):
    return partial(booster.predict, num_threads=threads)


def one_dal(booster, folder, threads):
    import daal4py

    daal4py.daalinit(threads)
    model = daal4py.mb.convert_model(booster)
    return lambda rows: model.predict_proba(rows)[:, 1]


def tl2cgen_library(booster, folder, threads):
    import tl2cgen
    import treelite

    library = folder / "booster.so"
    params = {"parallel_comp": 16, "quantize": 1}
    if not library.exists():
        tl2cgen.export_lib(treelite.frontend.from_lightgbm(booster), "gcc", library, params, nthread=threads)
    predictor = tl2cgen.Predictor(library, nthread=threads)
    return lambda rows: predictor.predict(tl2cgen.DMatrix(rows.astype(np.float64))).ravel()


def lleaves_model(booster, folder, threads):
    import lleaves

    booster.save_model(folder / "booster.txt")
    model = lleaves.Model(str(folder / "booster.txt"))
    model.compile(cache=str(folder / "booster.o"))
    return partial(model.predict, n_jobs=threads)


# name, how to prepare it, and the stride of the sample that it scores
PEERS = [
    ("LightGBM", plain, 40),
    ("oneDAL", one_dal, 10),
    ("tl2cgen", tl2cgen_library, 20),
    ("lleaves", lleaves_model, 20),
]
