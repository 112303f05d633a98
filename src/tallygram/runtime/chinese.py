"""The wording of lab and explain in Chinese, by its English. Both have the same {fields}."""

# fmt: off
CHINESE = {
    # The lab's screen
    "Using train_LM.txt and test_LM.txt from this folder.":
        "使用当前目录中的 train_LM.txt 和 test_LM.txt。",
    "{present} is in this folder, but {absent} is not. Put it here too, or name both files: "
    "tallygram lab TRAIN TEST":
        "当前目录中有 {present}，但没有 {absent}。请把它也放在这里，或给出两个文件名：tallygram "
        "lab 训练文件 测试文件",
    "No train_LM.txt or test_LM.txt in this folder: using the bundled sample of model-written "
    "dialogues. For your own files: tallygram lab TRAIN TEST":
        "当前目录中没有 train_LM.txt 和 test_LM.txt，改用自带的示例对话（由模型生成）。"
        "使用自己的文件：tallygram lab 训练文件 测试文件",
    "Training  {train_sentences:,} sentences, {train_words:,} words, {train_types:,} distinct "
    "(tokenizer: {tokenizer})":
        "训练集    {train_sentences:,} 句，{train_words:,} 个词，{train_types:,} "
        "个不同的词（分词器：{tokenizer}）",
    "Test      {test_sentences:,} sentences, {test_words:,} words, {test_oov:,} unknown; "
    "{test_sentences_in_train:,} of the sentences ({share:.0%}) are also in training":
        "测试集    {test_sentences:,} 句，{test_words:,} 个词，{test_oov:,} 个未登录词；其中 "
        "{test_sentences_in_train:,} 句（{share:.0%}）也在训练集中",
    "Left out, because without words there is no unigram perplexity: {count:,}":
        "另有 {count:,} 句不含任何词，没有一元困惑度，未计入",
    "Perplexity (lower is better)": "困惑度（越低越好）",
    "model": "模型",
    "assignment": "作业算法",
    "comparable": "可比算法",
    "unigram": "一元模型",
    "bigram": "二元模型",
    "unigram, add-one": "一元模型，加一平滑",
    "bigram, add-one": "二元模型，加一平滑",
    "bigram, Kneser-Ney": "二元模型，Kneser-Ney",
    "sentence": "句子",
    "perplexity": "困惑度",
    "N = {train_words} training words, V = {train_types} distinct ones":
        "训练集共有 N = {train_words} 个词，V = {train_types} 个不同的词",

    # The lab's verdict
    "verdict": "结论",
    "Which is better?": "哪个模型更好？",
    "the two are level ({low} against {high})": "两者不相上下（{low} 对 {high}）",
    "the {model} is better ({low} against {high})": "{model}更好（{low} 对 {high}）",
    "By the assignment's measure, {outcome}. But those two figures are not comparable: only the "
    "bigram predicts the end of a sentence, and a mean of perplexities is ruled by a few "
    "sentences.":
        "按作业的算法，{outcome}。但这两个数不能直接比较：只有二元模型预测句尾，"
        "而且困惑度的平均值受少数句子左右。",
    "When both predict the same tokens (the comparable column), {outcome}. {reason}":
        "两个模型预测相同的词元时（“可比算法”一列），{outcome}。{reason}",
    "{share:.0%} of the bigram's probability on the counts that it made up":
        "把二元模型 {share:.0%} 的概率分给了凭空加上的计数",
    "Add-one spends {made_up}, and the previous word cannot make up for that.":
        "加一平滑{made_up}，损失超过了前一个词带来的好处。",
    "The previous word helps, even though add-one spends {made_up}.":
        "尽管加一平滑{made_up}，前一个词仍然有帮助。",
    "The previous word gains about what add-one loses by spending {made_up}.":
        "加一平滑{made_up}，损失与前一个词带来的好处大致相抵。",
    "With Kneser-Ney smoothing the bigram gets {bigram:,.1f}, against the unigram's "
    "{unigram:,.1f}: {lesson}":
        "换成 Kneser-Ney 平滑，二元模型的困惑度是 {bigram:,.1f}，而一元模型是 {unigram:,.1f}："
        "{lesson}",
    "even then the previous word does not help on this test.":
        "即便如此，前一个词在这个测试集上也没有帮助。",
    "the previous word does help, and add-one is the weak part.":
        "前一个词确实有用，问题出在加一平滑。",
    "the previous word does help.": "前一个词确实有用。",
    "Every test sentence is also in the training text, so these figures measure memory, not "
    "prediction, and flatter the bigram most. A fair test needs new sentences.":
        "每个测试句都出现在训练集中，所以这些数字测的是记忆，而不是预测，对二元模型尤其有利。"
        "公平的测试需要新的句子。",
    "{share:.0%} of the test sentences are also in the training text, which flatters the bigram "
    "most.":
        "{share:.0%} 的测试句也出现在训练集中，这对二元模型尤其有利。",

    # The report: facts and tables
    "Unigram against bigram": "一元模型与二元模型",
    "Training": "训练集",
    "Test": "测试集",
    "Overlap": "重合",
    "Matched": "匹配阶数",
    "{train}: {train_sentences:,} sentences, {train_words:,} words (tokenizer: {tokenizer})":
        "{train}：{train_sentences:,} 句，{train_words:,} 个词（分词器：{tokenizer}）",
    "{test}: {test_sentences:,} sentences in {test_lines:,} lines":
        "{test}：{test_lines:,} 行，{test_sentences:,} 句",
    ", {test_words:,} words, {test_oov:,} unknown ({oov_rate:.2%})":
        "，{test_words:,} 个词，{test_oov:,} 个未登录词（{oov_rate:.2%}）",
    "{test_sentences_in_train:,} test sentences ({share:.1%}) are in training":
        "{test_sentences_in_train:,} 个测试句（{share:.1%}）也在训练集中",
    "{shares} of the test's tokens": "测试集的词中，{shares}",
    "{n}-gram {share:.1%}": "{n} 元占 {share:.1%}",
    ", ": "，",
    "Results": "结果",
    "The assignment's perplexity is a mean over sentences. The comparable one is over the whole "
    "text, with every model predicting the same events.":
        "作业算法取各句困惑度的平均值。可比算法在整个测试集上计算，且各模型预测相同的事件。",
    "Lower is better. Each model is set against the best on the same resampled lines.":
        "越低越好。每个模型都在同一批重抽样的行上与最好的模型比较。",
    " “Unseen only” leaves out the test sentences that are also in training.":
        "“仅新句子”不计入也在训练集中的测试句。",
    "95% interval": "95% 置信区间",
    " to ": " 至 ",
    "unseen only": "仅新句子",
    "against the best": "与最好的相比",
    "lowest": "最低",
    "worse ({gap})": "更差（{gap}）",
    "no clear difference ({gap})": "无显著差异（{gap}）",
    "{ratio} times": "{ratio} 倍",
    "{model} has the lowest perplexity only because of what it gives <unk>, so the models "
    "are ranked by {figure}, with unknown words spelled out.":
        "{model} 的困惑度最低，只是因为它分给 <unk> 的概率较多，所以改按{figure}排名，"
        "其中计入了未登录词的拼写。",
    "spelled perplexity": "含拼写的困惑度",
    "bits per byte": "每字节比特数",
    "A test of one sentence gives no intervals.": "测试集只有一句，无法给出置信区间。",
    "The test is one line, so its sentences were resampled instead. If they depend on each "
    "other, the intervals are too narrow.":
        "测试集只有一行，因此改为对句子重抽样。如果句子之间不独立，置信区间会偏窄。",
    "The test has only {lines} lines, so the intervals are wide and rough.":
        "测试集只有 {lines} 行，所以置信区间较宽，也较粗略。",
    "Test sentences left out because they have no words: {count:,}.":
        "有 {count:,} 个测试句不含任何词，未计入。",

    # The report: charts and sentences
    "Figures": "图表",
    "Figure {number}.": "图 {number}：",
    "Save as SVG": "保存为 SVG",
    " (log scale)": "（对数坐标）",
    "{figure} against order": "{figure}随阶数的变化",
    "order": "阶数",
    "Lower is better. A line that turns upwards has more context than its method can use.":
        "越低越好。曲线上翘，说明上下文的长度超出了该平滑方法能利用的范围。",
    "Learning curve": "学习曲线",
    "training words": "训练词数",
    "Models trained on random shares of the training sentences, all with the whole text's "
    "vocabulary. A line that is still falling would gain from more text.":
        "用随机抽取的部分训练句训练模型，词表都取自整个训练集。曲线仍在下降，"
        "说明增加语料还会有收益。",
    "the assignment's {model}": "作业的{model}",
    "not in training": "不在训练集中",
    "also in training": "也在训练集中",
    "Each dot is a sentence's {figure} under two models. Below the diagonal, the model on the "
    "vertical axis predicts it better: {below:,} of {count:,} sentences.":
        "每个点是一个句子在两个模型下的{figure}。对角线下方的句子，纵轴的模型预测得更好："
        "{count:,} 句中有 {below:,} 句。",
    "Where the models disagree most": "模型分歧最大的句子",
    "Each sentence is shown under the model that expects it most and the one that expects it "
    "least.":
        "每个句子显示两次：分别用给它概率最高和最低的模型。",
    "The darker a word, the greater its surprisal:": "颜色越深，词的意外度越大：",
    "bits.": "比特。",
    "{bits:.1f} bits": "{bits:.1f} 比特",
    "Unknown words have a dotted line.": "未登录词带有点状下划线。",
    "Line {number}.": "第 {number} 行。",
    "and {count} more": "还有 {count} 个词",

    # The report: formulas and settings
    "Formulas": "公式",
    "N training words, V distinct ones. A sentence of m words has m events.":
        "训练集共有 N 个词、V 个不同的词。m 个词的句子要预测 m 次。",
    "A sentence of m words has m + 1 events, with its end marker. The assignment's figure is the "
    "arithmetic mean of the sentences' perplexities.":
        "m 个词的句子要预测 m + 1 次，包括句尾标记。作业要求的结果是各句困惑度的算术平均。",
    "2^(−Σ log₂ p(w | h) / (words + sentences))": "2^(−Σ log₂ p(w | h) / (词数 + 句数))",
    "The end marker </s> is predicted, and an unknown word scores as <unk>. A word's surprisal is "
    "−log₂ p(w | h), in bits. K is the number of tokens that a model can predict.":
        "句尾标记 </s> 也要预测，未登录词按 <unk> 计分。词的意外度是 −log₂ p(w | h)，单位为比特。"
        "K 是模型能预测的词的个数。",
    "Settings": "设置",
    "Bootstrap": "自助法",
    "{resamples:,} resamples of the test's {drawn}, seed {seed}":
        "对测试集的{drawn}重抽样 {resamples:,} 次，随机种子为 {seed}",
    "sentences": "句子",
    "lines": "行",
    "Fitting": "参数拟合",
    "where a method needs it, on {text}": "如果平滑方法需要，则使用{text}",
    "a held-out part of the training text": "从训练集中留出的一部分",
    "discounts": "折扣",
    "Made with Tallygram {version}.": "由 Tallygram {version} 生成。",

    # The methods
    "Here w is a word, h its context, and c a count in training.":
        "式中 w 是词，h 是它的上下文，c 是训练集中的计数。",
    "h′ is the context without its first word.": "h′ 是去掉第一个词的上下文。",
    "T(h) is the number of distinct words seen after h.": "T(h) 是 h 之后出现过的不同词的个数。",
    "The textbook's conventions apply: <unk> can be predicted only if the training text has it, "
    "and no uniform distribution lies below the unigrams.":
        "这里采用教科书的约定：只有训练集中有 <unk> 时才预测它，一元模型之下也没有均匀分布。",
    "Below the unigrams, p(w | h′) is the uniform 1 / K, so that an unknown word never gets zero. "
    "Textbooks often leave this step out.":
        "在一元模型之下，p(w | h′) 是均匀分布 1 / K，所以未登录词的概率不会是零。"
        "教科书常省略这一步。",
    "If h was never seen, a shorter context stands in for it. Under the textbook's conventions, "
    "the probability is then 0.":
        "如果 h 没有出现过，就用较短的上下文代替。按教科书的约定，此时概率为 0。",
    "N is the number of training tokens, with </s>. A context that was never seen adds 0. At a "
    "sentence's start, the longest n-gram also takes the weights of the higher orders.":
        "N 是训练集的总词数，包括 </s>。没有出现过的上下文贡献 0。在句首，"
        "最长的 n 元组同时得到更高各阶的权重。",
    "Each order has its own weight λ, and leaves the rest to the order below.":
        "每一阶有自己的权重 λ，其余的留给低一阶。",
    "The discount D is the same for all n-grams of one order.":
        "同一阶的所有 n 元组使用相同的折扣 D。",
    "For the longest n-gram, a is its count. For a shorter one, a is its continuation count: the "
    "number of distinct words seen before it. The denominator adds up a over the words after h.":
        "对最长的 n 元组，a 是它的计数；对较短的，a 是它的接续计数，即它前面出现过的不同词的个数。"
        "分母是 h 之后各词的 a 之和。",
    "For the longest n-gram, a is its count. For a shorter one, a is its continuation count: the "
    "number of distinct words seen before it. The denominator adds up a over the words after h. "
    "Each order has three discounts D: for a = 1, for a = 2, and for a = 3 or more. The backoff "
    "weight γ(h) is the probability that they take from the words seen after h.":
        "对最长的 n 元组，a 是它的计数；对较短的，a 是它的接续计数，即它前面出现过的不同词的个数。"
        "分母是 h 之后各词的 a 之和。每一阶对 a = 1、2 和 3 及以上各有一个折扣 D。"
        "回退权重 γ(h) 是这些折扣从 h 之后的词中扣下的概率。",
    "p(w | h) = d c(h w) / c(h) if c(h w) > 0, else α(h) p(w | h′)":
        "若 c(h w) > 0，p(w | h) = d c(h w) / c(h)；否则为 α(h) p(w | h′)",
    "The Good-Turing factor d discounts counts up to 7. The backoff weight α(h) is the "
    "probability that this frees after h, divided by the probability after h′ of the words never "
    "seen after h. Where no count is discounted, 1 is added to c(h) to free some.":
        "Good-Turing 系数 d 对不超过 7 的计数打折。回退权重 α(h) 是 h 之后由此省下的概率，"
        "除以 h 之后没有出现过的词在 h′ 之后的概率。如果没有计数被打折，就给 c(h) 加 1，"
        "以省下一些概率。",
    "S(w | h) = c(h w) / c(h) if c(h w) > 0, else 0.4 S(w | h′)":
        "若 c(h w) > 0，S(w | h) = c(h w) / c(h)；否则为 0.4 S(w | h′)",
    "A score, not a probability.": "这是得分，不是概率。",

    # Explanations
    "{smoothing}, order {order}. Training text: {sentences:,} sentences, {words:,} words.":
        "{smoothing}，{order} 元模型。训练集：{sentences:,} 句，{words:,} 个词。",
    "A sentence starts with <s> and ends with </s>. The end marker is predicted, and counts in "
    "the length. An unknown word is scored as <unk>.":
        "句子以 <s> 开始，以 </s> 结束。句尾标记要预测，并计入长度。未登录词按 <unk> 计分。",
    "K = {count:,} tokens can be predicted: {markers} and the distinct words.":
        "可预测的词共 K = {count:,} 个：{markers} 和所有不同的词。",
    "Here <unk> gets zero. To count rare words as <unk>, train with {option}.":
        "这里 <unk> 的概率是零。要把低频词计为 <unk>，训练时请加上 {option}。",
    "With pruning, each step shows the probability that the n-gram keeps, plus the backoff weight "
    "times the next step.":
        "剪枝后，每一步显示的是 n 元组自己保留的概率，加上回退权重与下一步的乘积。",
    "A model holds no counts. For an n-gram that it lists, it holds the log10 of the probability. "
    "Any other gets its context's backoff weight times the shorter n-gram's probability.":
        "模型中没有计数。它列出的 n 元组带有概率的常用对数；没有列出的，"
        "概率等于上下文的回退权重乘以较短 n 元组的概率。",
    "count": "计数",
    "context count": "上下文计数",
    "all tokens": "词元总数",
    "distinct tokens": "不同的词元",
    "continuation count": "接续计数",
    "continuation total": "接续计数之和",
    "followers": "不同的后继词",
    "discount": "折扣",
    "discount factor": "折扣系数",
    "weight": "权重",
    "backoff weight": "回退权重",
    "Bigram counts. A row is the first word, and a column the word after it.":
        "二元组的计数。行是前一个词，列是后一个词。",
    "Probabilities under the bigram model.": "二元模型的概率。",
    "The counts that smoothing implies: each probability times its row's count.":
        "平滑后的等效计数：概率乘以该行的词的计数。",

    # Checking a figure
    "The assignment's figures are {unigram:.4f} (unigram) and {bigram:.4f} (bigram).":
        "作业的结果是 {unigram:.4f}（一元模型）和 {bigram:.4f}（二元模型）。",
    "You would get {figure} in this way:": "这样计算会得到 {figure}：",
    "None of the usual differences gives {figure}. A figure of eight digits or more gets the "
    "widest search. To find another difference, compare one sentence's arithmetic with {option}. "
    "These simple ways come nearest, though that may be chance:":
        "常见的差异都得不到 {figure}。给出八位或更多位数字时，搜索范围最广。要找出别的差异，"
        "请用 {option} 核对一个句子的计算。以下几种简单的算法最接近，但可能只是巧合：",
    "exactly as the assignment asks": "与作业的要求完全一致",
    "apostrophes are deleted with the punctuation": "撇号也被删除",
    "only string.punctuation is deleted": "只删除了 string.punctuation",
    "punctuation and apostrophes become spaces": "标点和撇号换成了空格",
    "string.punctuation becomes spaces": "string.punctuation 换成了空格",
    "only the letters a to z and digits are kept": "只保留了字母 a 到 z 和数字",
    "only the letters a to z are kept": "只保留了字母 a 到 z",
    "punctuation is kept": "保留了标点",
    "tokens in string.punctuation are dropped": "分词后去掉了属于 string.punctuation 的词",
    "only tokens that pass isalpha() are kept": "分词后只保留了 isalpha() 为真的词",
    "only tokens that pass isalnum() are kept": "分词后只保留了 isalnum() 为真的词",
    "words are split at spaces, not by NLTK": "按空格分词，没有用 NLTK",
    "empty sentences are kept, even the one after a line's last __eou__":
        "保留了空句，包括每行最后一个 __eou__ 之后的空句",
    "<s> and </s> are counted, but only </s> is predicted": "<s> 和 </s> 都被计数，但只预测 </s>",
    "<s> and </s> are counted, but not predicted": "<s> 和 </s> 都被计数，但都不预测",
    "the test's unigrams are scored too, as NLTK's everygrams":
        "测试时用了 NLTK 的 everygrams，把一元语法也算了进去",
    "case is kept": "没有转为小写",
    "V counts only the words": "V 只包括词",
    "V counts the words and one of <s>, </s> and <unk>":
        "V 包括词，以及 <s>、</s>、<unk> 中的一个",
    "V counts the words and two of <s>, </s> and <unk>":
        "V 包括词，以及 <s>、</s>、<unk> 中的两个",
    "V counts the words, <s>, </s> and <unk>": "V 包括词、<s>、</s> 和 <unk>",
    "V also counts the test's unknown words": "V 还包括测试集的未登录词",
    "a sentence's length counts only its words": "句长只计入词",
    "a sentence's length counts its words and one marker": "句长计入词和一个标记",
    "a sentence's length counts its words and both markers": "句长计入词和两个标记",
    "the perplexity is that of the whole text, not a mean over sentences":
        "困惑度在整个测试集上计算，而不是取各句的平均值",
    "the logarithm is natural, but the power is of 2": "取的是自然对数，乘方却以 2 为底",
    "the logarithm has base 2, but the power is of e": "对数以 2 为底，乘方却以 e 为底",
    "the logarithm has base 10, but the power is of 2":
        "对数以 10 为底，乘方却以 2 为底",
    "the logarithm has base 10, but the power is of e":
        "对数以 10 为底，乘方却以 e 为底",
    "</s> is counted and predicted like a word": "</s> 像普通的词一样被计数和预测",
    "<s> and </s> are counted and predicted like words":
        "<s> 和 </s> 像普通的词一样被计数和预测",
    "</s> is not predicted": "没有预测 </s>",
    "there are no markers, and the first word is not predicted":
        "没有句首和句尾标记，也不预测第一个词",
    "there are no markers, and the unigram model predicts the first word":
        "没有句首和句尾标记，第一个词由一元模型预测",
    "after an unknown word, V is added to the log probability instead of log(1 / (V + 1)), which "
    "is a bug in a widely copied solution":
        "在未登录词之后，对数概率加上的是 V，而不是 log(1 / (V + 1))。"
        "这是一份广为流传的代码中的错误",
    "training sentences without words are left out": "不含任何词的训练句没有计入",
}
