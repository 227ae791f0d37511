"""The words that machine-learning papers and scripts use for the same things."""

from typing import Literal, NamedTuple


class Metric(NamedTuple):
    better: Literal["higher", "lower"] | None
    share: bool = False  # lies between 0 and 1, so it may also be given in percent
    is_count: bool = False  # describes a model or its cost, and is given in thousands or millions


def word_set(text: str) -> frozenset[str]:
    return frozenset(text.split())


_SHARE = Metric("higher", share=True)
_SHARE_OF_FAULTS = Metric("lower", share=True)
_SCORE = Metric("higher")
_COST = Metric("lower")
_SIZE = Metric(None, is_count=True)

# Each metric's spellings, the first of which is its name. Metrics that are not here pair by their words.
_METRICS = {
    "accuracy, acc, accs, accuracies, accu, genauigkeit, exactitude, 准确率, 精度, 正解率": _SHARE,
    "error, err, errs, error rate, err rate, misclassification, misclassification rate, fehlerrate": _COST,
    "loss, losses, objective, verlust, perte, perdida, 损失": _COST,
    "f1, f 1, fb 1, f score, fscore, f measure, fmeasure": _SHARE,
    "precision, prec": _SHARE,
    "recall, sensitivity, sens": _SHARE,
    "specificity": _SHARE,
    "auc, auroc, roc auc, auc roc, rocauc, area under the roc curve": _SHARE,
    "auprc, aupr, pr auc, auc pr": _SHARE,
    "ap, map, average precision, mean average precision, avg precision, mean ap": _SHARE,
    "ar, average recall": _SHARE,
    "iou, miou, mean iou, jaccard, intersection over union": _SHARE,
    "dice, dsc, dice coefficient": _SHARE,
    "bleu, sacrebleu": _SHARE,
    "rouge": _SHARE,
    "meteor": _SHARE,
    "chrf": _SHARE,
    "em, exact match": _SHARE,
    "mrr, mean reciprocal rank": _SHARE,
    "mr, mean rank": _COST,
    "ndcg": _SHARE,
    "hits, hit, hr, hit rate, hit ratio": _SHARE,
    "success, success rate": _SHARE,
    "win rate, winrate": _SHARE,
    "ssim": _SHARE,
    "nmi, normalized mutual information": _SHARE,
    "ari, adjusted rand index": _SHARE,
    "mcc, matthews, matthews correlation, matthews corr": _SHARE,
    "spearman, spearmanr, spearman correlation, spearman corr, spearman rho": _SHARE,
    "pearson, pearsonr, pearson correlation, pearson corr, pearson r": _SHARE,
    "r2, r squared": _SHARE,
    "sparsity": Metric(None, share=True),
    "coverage": Metric(None, share=True),
    "wer, word error rate": _SHARE_OF_FAULTS,
    "cer, character error rate": _SHARE_OF_FAULTS,
    "eer, equal error rate": _SHARE_OF_FAULTS,
    "ece, expected calibration error, calibration error": _SHARE_OF_FAULTS,
    "fpr, false positive rate": _SHARE_OF_FAULTS,
    "mape, mean absolute percentage error": _SHARE_OF_FAULTS,
    "psnr, peak signal to noise ratio": _SCORE,
    "cider": _SCORE,
    "inception score": _SCORE,
    "return, reward, episode return, episodic return, episode reward, ep rew, ep return": _SCORE,
    "elbo, evidence lower bound": Metric(None),
    "log likelihood, loglik, loglikelihood, ll, log lik": _SCORE,
    "throughput, fps": _SCORE,
    "speedup, speed up": _SCORE,
    "perplexity, ppl, perp, perplexitat": _COST,
    "nll, negative log likelihood, neg log likelihood": _COST,
    "cross entropy, crossentropy, xent, ce, logloss, log loss": _COST,
    "bpc, bits per character, bits per char": _COST,
    "bpd, bits per dim, bits per dimension, bits dim": _COST,
    "kl, kld, kl divergence, kl div": Metric(None),
    "mse, mean squared error, mean square error": _COST,
    "rmse, root mean squared error, root mean square error": _COST,
    "mae, mean absolute error, mean abs error": _COST,
    "fid, frechet inception distance": _COST,
    "kid, kernel inception distance": _COST,
    "lpips": _COST,
    "pesq": _SCORE,
    "stoi": _SHARE,
    "rtf, real time factor": _COST,
    "brier": _COST,
    "regret": _COST,
    "chamfer, chamfer distance, chamfer dist, cd": _COST,
    "emd, earth mover distance, earth mover s distance": _COST,
    "latency, inference time, infer time, inference latency": _COST,
    "time, runtime, run time, wall time, wall clock, wall clock time, elapsed, duration": _COST,
    "memory, mem": _COST,
    "convergence, converged, converges, converge": _COST,
    "params, parameters, param count, parameter count, n params, num params, nparams, num parameters": _SIZE,
    "flops": _SIZE,
    "macs": _SIZE,
}
METRICS = {spellings.split(", ")[0]: metric for spellings, metric in _METRICS.items()}
METRIC_SPELLINGS = {
    tuple(spelling.split()): spellings.split(", ")[0]
    for spellings in _METRICS
    for spelling in spellings.split(", ")
}
COMPLEMENTS = {"accuracy": "error", "error": "accuracy"}


def better_of(metric: str) -> Literal["higher", "lower"] | None:
    """A bare "Top-1" is taken for an accuracy."""
    traits = METRICS.get("accuracy" if metric == "top" else metric)
    return traits.better if traits else None


SPLITS = {
    **dict.fromkeys(word_set("train training tr rollout"), "train"),
    **dict.fromkeys(word_set("val vali valid validation dev devel development va"), "validation"),
    **dict.fromkeys(word_set("test testing te predict"), "test"),
    **dict.fromkeys(word_set("eval evaluation heldout holdout"), "held-out"),
}
PICKS = {
    **dict.fromkeys(word_set("final last end"), "last"),
    **dict.fromkeys(word_set("best peak"), "best"),
    **dict.fromkeys(word_set("initial first start starting init"), "first"),
    **dict.fromkeys(word_set("max maximum highest"), "max"),
    **dict.fromkeys(word_set("min minimum lowest"), "min"),
}
AXES = {
    **dict.fromkeys(word_set("epoch epochs ep epoche"), "epoch"),
    **dict.fromkeys(word_set("step steps iter iters iteration iterations it itr update updates"), "step"),
    **dict.fromkeys(word_set("timestep timesteps generation"), "step"),
    **dict.fromkeys(word_set("round rounds"), "round"),
    **dict.fromkeys(word_set("episode episodes"), "episode"),
}

# Different spellings of one method or setting. The first stands for them all.
_ALIASES = """
    ours, our, proposed; mean, avg, average, averaged, overall; std, stdev, stddev, sd, stderr, se, sem, ci
    lr, learning rate; wd, weight decay; bs, batch size, batchsize, bsz; lambda, lam, lmbda, lambd
    epsilon, eps; mu, μ; temperature, temp; dim, dimension, dimensionality; hidden, hid
    batchnorm, bn, batch norm, batch normalization
    layernorm, ln, layer norm, layer normalization
    groupnorm, gn, group norm, group normalization
    augmentation, aug, augment, augmented; attention, attn; adversarial, adv; reconstruction, recon, rec
    finetune, ft, fine tune, fine tuned, fine tuning, finetuned, finetuning
    pretrain, pretrained, pretraining, pre trained, pre training; zeroshot, zero shot
    mlp, multilayer perceptron, multi layer perceptron; cnn, convnet, convolutional network
    heldout, held out; relative, rel; absolute, abs; cosine, cos
    inf, infinity, infty
    correlation, corr; gradient, grad
"""
ALIASES = {
    tuple(spelling.split()): group.split(",")[0].strip()
    for group in _ALIASES.strip().replace("\n", ";").split(";")
    for spelling in group.split(",")
}

NEGATIONS = word_set("no without wo non not minus ohne sans")
# Words that name nothing in particular.
FILLERS = word_set(
    """the an of on in for at to by with and or is are was as from per vs using after over all its this that
    result value score metric summary history log output out run set split data dataset model method
    network net paper reported reference target expected published number rate curve stat table figure fig
    section sec appendix row column experiment exp config src python py json jsonl csv tsv txt yaml yml
    info name classification classifier image sample example checkpoint scalar chart tb tensorboard global
    achieved reached reaches achieves gets got obtained evaluating running variant setting arch architecture
    algorithm algo optimizer opt task scene env environment type mode record main total performance
    estimate plus better lower higher approx about we report use used num path dir folder"""
)
# What the unchanged variant of something is called.
PLAIN = word_set(
    "baseline vanilla plain standard normal original orig ordinary default base clean natural regular none "
    "full"
)
# These make another metric of the one that they stand beside.
QUALIFIERS = word_set(
    """std var variance median robust adversarial balanced worst class fold gap drop delta diff gain change
    ratio improvement threshold goal weight scale coef aux reconstruction kl policy critic actor generator
    discriminator ema chance random majority teacher oracle relative normalized micro weighted ood batch
    norm negative neg lowerbound upper"""
)
# These stand beside a metric without making it another.
UNSPECIFIC = word_set("generalization prediction recognition mean macro top#1")
# A number after one of these is a setting of the run, not something that it measured.
SETTINGS = word_set(
    """lr wd bs batch seed fold trial depth width layer head hidden dim size dropout momentum alpha beta
    gamma lambda epsilon sigma tau temperature noise rank k n p d h shot way bit horizon length len level
    ratio fraction frac label budget unit channel smoothing client window radius severity snr run"""
)
# Settings that nearly every run has, and that seldom tell a table's rows apart.
ROUTINE = word_set(
    "seed epoch step lr bs wd worker gpu cpu cuda device thread interval every port momentum batch"
)
# Settings that a schedule changes in the course of one run.
SCHEDULED = word_set("lr epsilon temperature beta alpha tau momentum batch lambda")
# A number before one of these belongs to it: "5-shot", "8 bit".
COUNTED = word_set("shot way layer bit head label unit hop fold gram client channel block expert epoch step")
# In `seed 3` or `top 5`, the number belongs to the word, and is never matched with one in a row's label.
OWN_NUMBERS = word_set("seed fold top trial run cuda hdf utf sha md nproc node job")
