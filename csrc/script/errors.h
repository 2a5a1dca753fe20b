#pragma once
#include <bayesgpu/load_model.h>

#include <string>

namespace bayesgpu::script {

/// Such as "frogs.py, line 7".
std::string place_in(const std::string& file, size_t line);

/// Throws the std::exception being handled again, with `place` added. It stays a rejection, a
/// mistake or an error of LibTorch's, since the engines treat each differently.
[[noreturn]] void rethrow_at(const std::string& place);

/// For a file with sites.
void refuse_dim(const ModelFile& file);

/// Python's `raise`. A ValueError rejects the position, as in torch.distributions.
[[noreturn]] void raise(const std::string& type, const std::string& message);

}  // namespace bayesgpu::script
