# make model                                   the small sizes must hold, and fail without any clause
# make model-verify SIZE='heirs TTL=3'         checks one size exhaustively
# make model-story [WITHOUT=clause] [SIZE=..]  prints a shortest counterexample

.PHONY: model model-verify model-story

model:
	@tests/model/check $(BUILD)/model/all all

model-verify:
	@tests/model/check $(BUILD)/model/verify verify $(SIZE)

model-story:
	@tests/model/check $(BUILD)/model/story story $(WITHOUT) $(SIZE)
