import numpy as np

D = dict(
    prior=0.3,
    tukey=0.3,
    iters=8,
    close=0.15,
    sat=0.5,
    cospow=2.0,
    ridge=0.02,
    inner=1.0,
    hollow=1.0,
    aspect=4.0,
    blur=0.08,
    minblur=0.7,
    noiseblur=0.1,
    res=8.0,
    rounds=8,
    power=1.0,
    q0=0.35,
    overlap=0.35,
    soft=1.0,
    faint=0.1,
    sig=6.0,
    small=0.2,
    large=2.2,
    level=0.5,
    grow=1.35,
    core=0.6,
    fine=0.04,
    peak=2.0,
    fixed=0.0,
    t1=0.0,
    t2=0.0,
    t3=0.0,
    t4=0.0,
    t5=0.0,
    t6=0.0,
)


def arr():
    return np.array(
        [D[k] for k in "prior tukey iters close sat cospow ridge aspect t1 t2 t3 t4 t5 t6".split()],
        float,
    )
