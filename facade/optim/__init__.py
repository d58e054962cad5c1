from facade.optim.adam import Adam
