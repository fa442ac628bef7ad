package com.example.host;

import org.springframework.data.repository.CrudRepository;

public interface Pets extends CrudRepository<Pet, String> {}
